// What the checks of a declaration ask about a kernel's type. This text precedes a kernel's source, and
// includes nothing: NVRTC has no standard library. Members are enumerators, as NVRTC gives static ones
// memory.
namespace gantry_detail {

template <typename A, typename B>
constexpr bool is_same = false;
template <typename A>
constexpr bool is_same<A, A> = true;

template <typename T, typename... Choices>
constexpr bool is_one_of = (is_same<T, Choices> || ...);

template <typename T>
constexpr bool is_pointer = false;
template <typename T>
constexpr bool is_pointer<T*> = true;

template <typename T>
constexpr bool is_const = is_same<T, const T>;

// This is false of a type that has no size, such as a struct that is only declared.
template <typename T, int Size, typename = decltype(sizeof 0)>
constexpr bool has_size = false;
template <typename T, int Size>
constexpr bool has_size<T, Size, decltype(sizeof(T))> = sizeof(T) == Size;

template <typename T, int Size, bool IsEnum = __is_enum(T)>
struct IntegerOfSize {
  enum { is_signed = has_size<T, Size> && is_one_of<T, char, signed char, short, int, long, long long> };
  enum {
    is_unsigned =
        has_size<T, Size> &&
        is_one_of<T, char, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>
  };
};
template <typename T, int Size>
struct IntegerOfSize<T, Size, true> : IntegerOfSize<__underlying_type(T), Size> {};

// CUDA passes a kernel's arguments as bytes even if they have a copy constructor, as __half2 has.
template <typename T, int Size>
constexpr bool is_bytes =
    sizeof(T) == Size &&
    (__is_trivially_copyable(T) ||
     ((__is_class(T) || __is_union(T)) && __has_trivial_destructor(T) && !__is_polymorphic(T)));

// Stands for what a `void*` points to, which may be anything.
struct Untyped {};

// Whether T has a member z, or w, of the type Lane.
template <typename T, typename Lane, typename = Lane>
constexpr bool has_z = false;
template <typename T, typename Lane>
constexpr bool has_z<T, Lane, decltype(T::z)> = true;
template <typename T, typename Lane, typename = Lane>
constexpr bool has_w = false;
template <typename T, typename Lane>
constexpr bool has_w<T, Lane, decltype(T::w)> = true;

template <bool Condition>
struct VoidIf {};
template <>
struct VoidIf<true> {
  using type = void;
};

// The scalar that a T is made of. A vector, such as float4 or __half2, holds nothing but its lanes.
template <typename T, typename = void>
struct ScalarOf {
  using type = T;
};
template <typename T>
struct ScalarOf<T, typename VoidIf<is_same<decltype(T::x), decltype(T::y)> &&
                                   sizeof(T) == sizeof(T::x) * (2 + has_z<T, decltype(T::x)> +
                                                                has_w<T, decltype(T::x)>)>::type> {
  using type = decltype(T::x);
};
template <>
struct ScalarOf<void> {
  using type = Untyped;
};

template <typename T>
struct Unqualified {
  using type = T;
};
template <typename T>
struct Unqualified<const T> : Unqualified<T> {};
template <typename T>
struct Unqualified<volatile T> : Unqualified<T> {};
template <typename T>
struct Unqualified<const volatile T> : Unqualified<T> {};

// The scalar that a pointer points to, through arrays and vectors.
template <typename Pointer>
struct Pointee {
  using type = Untyped;
};
template <typename T>
struct Pointee<T*> : ScalarOf<typename Unqualified<T>::type> {};
template <typename T, decltype(sizeof 0) Count>
struct Pointee<T (*)[Count]> : Pointee<T*> {};

template <typename Pointer>
using ElementAt = typename Pointee<Pointer>::type;

template <int Index, typename... Types>
struct Nth {
  using type = char;
};
template <typename First, typename... Rest>
struct Nth<0, First, Rest...> {
  using type = First;
};
template <int Index, typename First, typename... Rest>
struct Nth<Index, First, Rest...> : Nth<Index - 1, Rest...> {};

template <typename Pointer>
struct KernelOfType {
  enum { returns_void = false };
  enum { count = -1 };
  template <int Index>
  using Param = char;
};
template <typename... Params>
struct KernelOfType<void (*)(Params...)> {
  enum { returns_void = true };
  enum { count = sizeof...(Params) };
  template <int Index>
  using Param = typename Nth<Index, Params...>::type;
};
template <typename... Params>
struct KernelOfType<void (*)(Params...) noexcept> : KernelOfType<void (*)(Params...)> {};

template <typename Entry, int Index>
using ParamOfKernel = typename Entry::template Param<Index>;
template <typename Entry, int Count>
constexpr bool has_param_count = Entry::count == Count;
template <typename Entry>
constexpr bool returns_void = Entry::returns_void;

}  // namespace gantry_detail

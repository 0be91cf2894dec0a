// Finds the overload of an entry that takes the declared parameters. This text precedes the source of a
// kernel whose entry is overloaded, where none of that source's macros can change it.
//
// C++ cannot list a name's overloads, so the compiler is made to resolve a call that is never run. Each
// Argument converts only to the types that its declaration allows. Only the conversions of the overload that
// wins have their noexcept evaluated, and that defines the function through which Chosen reads their types.
namespace gantry_detail {

template <int Position>
struct Slot {
  friend __device__ auto gantry_type_in(Slot);
};

template <int Position, typename T>
struct Fill {
  friend __device__ auto gantry_type_in(Slot<Position>) { return static_cast<T*>(nullptr); }
};

template <int Position, template <typename> class Allows>
struct Argument {
  template <typename T, int = sizeof(char[Allows<T>::gantry_holds ? 1 : -1])>
  __device__ operator T() const noexcept(sizeof(Fill<Position, T>) > 0);
};

template <typename T>
__device__ T pointee_of(T*);

template <int... Positions>
using Chosen = void (*)(decltype(pointee_of(gantry_type_in(Slot<Positions>{})))...);

}  // namespace gantry_detail

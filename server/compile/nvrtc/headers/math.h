// The parts of <cmath> that NVRTC lacks, over its own functions: libcu++'s takes seconds to compile.
// This text precedes a kernel's source, as nvcc includes <cmath> by itself.
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VALF INFINITY
#define HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

namespace gantry_detail {
// `Double` exists only when the condition holds.
template <bool Condition>
struct When {};
template <>
struct When<true> {
  using Double = double;
};
template <typename T>
constexpr bool is_builtin_number = !__is_class(T) && !__is_union(T);
}  // namespace gantry_detail

// Integers, and arguments of mixed types, are taken as doubles.
#define GANTRY_IN_STD(name) \
  namespace std {           \
  using ::name, ::name##f;  \
  }
#define GANTRY_UNARY(name)                                                                          \
  template <typename T,                                                                             \
            typename D = typename gantry_detail::When<gantry_detail::is_builtin_number<T>>::Double, \
            typename = decltype(T() % 1)>                                                           \
  __device__ auto name(T x) {                                                                       \
    return ::name(D(x));                                                                            \
  }                                                                                                 \
  GANTRY_IN_STD(name)
#define GANTRY_BINARY(name)                                                                         \
  template <typename T, typename U,                                                                 \
            typename D = typename gantry_detail::When<gantry_detail::is_builtin_number<T> &&        \
                                                      gantry_detail::is_builtin_number<U>>::Double> \
  __device__ double name(T x, U y) {                                                                \
    return ::name(D(x), D(y));                                                                      \
  }                                                                                                 \
  GANTRY_IN_STD(name)

// clang-format off
GANTRY_UNARY(acos) GANTRY_UNARY(acosh) GANTRY_UNARY(asin) GANTRY_UNARY(asinh) GANTRY_UNARY(atan)
GANTRY_UNARY(atanh) GANTRY_UNARY(cbrt) GANTRY_UNARY(ceil) GANTRY_UNARY(cos) GANTRY_UNARY(cosh)
GANTRY_UNARY(erf) GANTRY_UNARY(erfc) GANTRY_UNARY(exp) GANTRY_UNARY(exp2) GANTRY_UNARY(expm1)
GANTRY_UNARY(fabs) GANTRY_UNARY(floor) GANTRY_UNARY(lgamma) GANTRY_UNARY(log) GANTRY_UNARY(log10)
GANTRY_UNARY(log1p) GANTRY_UNARY(log2) GANTRY_UNARY(logb) GANTRY_UNARY(nearbyint) GANTRY_UNARY(rint)
GANTRY_UNARY(round) GANTRY_UNARY(sin) GANTRY_UNARY(sinh) GANTRY_UNARY(sqrt) GANTRY_UNARY(tan)
GANTRY_UNARY(tanh) GANTRY_UNARY(tgamma) GANTRY_UNARY(trunc) GANTRY_UNARY(ilogb) GANTRY_UNARY(llrint)
GANTRY_UNARY(llround) GANTRY_UNARY(lrint) GANTRY_UNARY(lround)
GANTRY_BINARY(atan2) GANTRY_BINARY(copysign) GANTRY_BINARY(fdim) GANTRY_BINARY(fmax) GANTRY_BINARY(fmin)
GANTRY_BINARY(fmod) GANTRY_BINARY(hypot) GANTRY_BINARY(nextafter) GANTRY_BINARY(pow) GANTRY_BINARY(remainder)
GANTRY_IN_STD(fma) GANTRY_IN_STD(frexp) GANTRY_IN_STD(ldexp) GANTRY_IN_STD(modf) GANTRY_IN_STD(nan)
GANTRY_IN_STD(remquo) GANTRY_IN_STD(scalbln) GANTRY_IN_STD(scalbn)
namespace std { using ::abs, ::labs, ::llabs, ::isfinite, ::isinf, ::isnan, ::signbit; }
// clang-format on

#undef GANTRY_IN_STD
#undef GANTRY_UNARY
#undef GANTRY_BINARY

// The C library's math, with its float overloads, and what CUDA adds. It stands in for <cmath>, which
// alone takes longer to compile than a small kernel.
#pragma once

#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define HUGE_VAL (__builtin_huge_val())
#define HUGE_VALF (__builtin_huge_valf())
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

namespace gantry_host {
template <typename Value>
concept Float = __is_same(Value, float);
template <typename Value>
concept Number = !__is_class(Value) && requires(Value value) { value* value; };
}  // namespace gantry_host

// The overload is a template so that integers and mixed arguments go to the double version.
#define GANTRY_HOST_MATH(name, params, ...)        \
  extern "C" double name params(double) noexcept;  \
  extern "C" float name##f params(float) noexcept; \
  template <gantry_host::Float Real>               \
  float name params(Real) {                        \
    return name##f(__VA_ARGS__);                   \
  }                                                \
  namespace std {                                  \
  using ::name, ::name##f;                         \
  }

#define GANTRY_HOST_X(Real) (Real x)
#define GANTRY_HOST_XY(Real) (Real x, Real y)
#define GANTRY_HOST_XYZ(Real) (Real x, Real y, Real z)
#define GANTRY_HOST_SCALE(Real) (Real x, int y)
#define GANTRY_HOST_EXPONENT(Real) (Real x, int* y)
#define GANTRY_HOST_WHOLE(Real) (Real x, Real * y)
#define GANTRY_HOST_UNARY(a, b, c)      \
  GANTRY_HOST_MATH(a, GANTRY_HOST_X, x) \
  GANTRY_HOST_MATH(b, GANTRY_HOST_X, x) GANTRY_HOST_MATH(c, GANTRY_HOST_X, x)
#define GANTRY_HOST_BINARY(a, b) \
  GANTRY_HOST_MATH(a, GANTRY_HOST_XY, x, y) GANTRY_HOST_MATH(b, GANTRY_HOST_XY, x, y)

GANTRY_HOST_UNARY(sin, cos, tan)
GANTRY_HOST_UNARY(asin, acos, atan)
GANTRY_HOST_UNARY(sinh, cosh, tanh)
GANTRY_HOST_UNARY(asinh, acosh, atanh)
GANTRY_HOST_UNARY(exp, exp2, exp10)
GANTRY_HOST_UNARY(log, log2, log10)
GANTRY_HOST_UNARY(expm1, log1p, lgamma)
GANTRY_HOST_UNARY(erf, erfc, tgamma)
GANTRY_HOST_UNARY(sqrt, cbrt, fabs)
GANTRY_HOST_UNARY(floor, ceil, trunc)
GANTRY_HOST_UNARY(round, rint, nearbyint)
GANTRY_HOST_BINARY(fmin, fmax)
GANTRY_HOST_BINARY(fmod, remainder)
GANTRY_HOST_BINARY(pow, hypot)
GANTRY_HOST_BINARY(atan2, fdim)
GANTRY_HOST_BINARY(copysign, nextafter)
GANTRY_HOST_MATH(fma, GANTRY_HOST_XYZ, x, y, z)
GANTRY_HOST_MATH(ldexp, GANTRY_HOST_SCALE, x, y)
GANTRY_HOST_MATH(scalbn, GANTRY_HOST_SCALE, x, y)
GANTRY_HOST_MATH(frexp, GANTRY_HOST_EXPONENT, x, y)
GANTRY_HOST_MATH(modf, GANTRY_HOST_WHOLE, x, y)

extern "C" {
int abs(int) noexcept;
long labs(long) noexcept;
long long llabs(long long) noexcept;
long lrint(double) noexcept;
long lrintf(float) noexcept;
long lround(double) noexcept;
long lroundf(float) noexcept;
long long llrintf(float) noexcept;
long long llroundf(float) noexcept;
float nanf(const char*) noexcept;
void sincos(double, double*, double*) noexcept;
void sincosf(float, float*, float*) noexcept;
}

// A template, which gives way to the overloads of <cstdlib>. Adding zero clears the sign of -0.0.
template <gantry_host::Number Value>
auto abs(Value x) {
  return x < 0 ? -x : x + 0;
}

#define GANTRY_HOST_CLASSIFY(name)      \
  template <gantry_host::Number Value>  \
  constexpr bool name(Value x) {        \
    return __builtin_##name(x + -0.0f); \
  }                                     \
  namespace std {                       \
  using ::name;                         \
  }

GANTRY_HOST_CLASSIFY(isnan)
GANTRY_HOST_CLASSIFY(isinf)
GANTRY_HOST_CLASSIFY(isfinite)
GANTRY_HOST_CLASSIFY(signbit)

namespace std {
using ::abs, ::lrint, ::lround;
}

// Like fmin and fmax, they prefer a number to a NaN. Two types keep std::min the better match where both
// are visible.
template <gantry_host::Number Left, gantry_host::Number Right>
constexpr auto min(Left x, Right y) {
  return y < x || x != x ? +y : +x;
}
template <gantry_host::Number Left, gantry_host::Number Right>
constexpr auto max(Left x, Right y) {
  return y > x || x != x ? +y : +x;
}
inline unsigned umin(unsigned x, unsigned y) { return x < y ? x : y; }
inline unsigned umax(unsigned x, unsigned y) { return x > y ? x : y; }

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
template <gantry_host::Float Real>
float rsqrt(Real x) {
  return rsqrtf(x);
}
inline float sinpif(float x) { return sin(M_PI * x); }
inline float cospif(float x) { return cos(M_PI * x); }
inline float normcdff(float x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float fdividef(float x, float y) { return x / y; }

inline float __expf(float x) { return expf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __tanf(float x) { return tanf(x); }
inline float __tanhf(float x) { return tanhf(x); }
inline void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrt(double{x}); }

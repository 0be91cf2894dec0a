// The types and functions of one 16-bit floating-point format. cuda_fp16.h and cuda_bf16.h each include
// this once, having defined:
//   GANTRY_ONE, GANTRY_TWO      the scalar type and the pair
//   GANTRY_NAME(before, after)  a function's name, around the format's
// Arithmetic is done in float, which is so wide that rounding twice changes no sum, product or quotient.

#include "rounding.h"

struct GANTRY_ONE {
  unsigned short __x;

  GANTRY_ONE() = default;
  GANTRY_ONE(float x) : __x(gantry_host::GANTRY_NAME(narrow_, )(x)) {}
  template <gantry_host::Number Value>
  GANTRY_ONE(Value x) : GANTRY_ONE(gantry_host::round_to_odd(x)) {}

  // There are several, as in CUDA, so that arithmetic with a float is ambiguous on both devices.
  operator float() const { return gantry_host::GANTRY_NAME(widen_, )(__x); }
  operator int() const { return __float2int_rz(*this); }
  operator unsigned() const { return __float2uint_rz(*this); }
  operator short() const { return gantry_host::saturate(float(*this), SHRT_MIN, SHRT_MAX); }
  operator signed char() const { return gantry_host::saturate(float(*this), SCHAR_MIN, SCHAR_MAX); }
  operator unsigned char() const { return gantry_host::saturate(float(*this), 0, UCHAR_MAX); }
  operator long long() const { return float(*this); }
  operator bool() const { return (__x & 0x7fff) != 0; }
};

struct alignas(4) GANTRY_TWO {
  GANTRY_ONE x, y;

  GANTRY_TWO() = default;
  GANTRY_TWO(GANTRY_ONE x, GANTRY_ONE y) : x(x), y(y) {}
};

inline GANTRY_ONE GANTRY_NAME(__float2, )(float x) { return x; }
inline GANTRY_ONE GANTRY_NAME(__float2, _rn)(float x) { return x; }
inline GANTRY_ONE GANTRY_NAME(__double2, )(double x) { return x; }
inline GANTRY_ONE GANTRY_NAME(__int2, _rn)(int x) { return x; }
inline GANTRY_ONE GANTRY_NAME(__uint2, _rn)(unsigned x) { return x; }
inline float GANTRY_NAME(__, 2float)(GANTRY_ONE x) { return x; }
inline int GANTRY_NAME(__, 2int_rn)(GANTRY_ONE x) { return __float2int_rn(x); }
inline int GANTRY_NAME(__, 2int_rz)(GANTRY_ONE x) { return x; }
inline unsigned short GANTRY_NAME(__, _as_ushort)(GANTRY_ONE x) { return x.__x; }
inline short GANTRY_NAME(__, _as_short)(GANTRY_ONE x) { return x.__x; }
inline GANTRY_ONE GANTRY_NAME(__ushort_as_, )(unsigned short x) { return __builtin_bit_cast(GANTRY_ONE, x); }
inline GANTRY_ONE GANTRY_NAME(__short_as_, )(short x) { return __builtin_bit_cast(GANTRY_ONE, x); }

inline GANTRY_TWO GANTRY_NAME(make_, 2)(GANTRY_ONE x, GANTRY_ONE y) { return {x, y}; }
inline GANTRY_TWO GANTRY_NAME(__halves2, 2)(GANTRY_ONE x, GANTRY_ONE y) { return {x, y}; }
inline GANTRY_TWO GANTRY_NAME(__float2, 2_rn)(float x) { return {x, x}; }
inline GANTRY_TWO GANTRY_NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
inline GANTRY_TWO GANTRY_NAME(__float22, 2_rn)(float2 pair) { return {pair.x, pair.y}; }
inline float2 GANTRY_NAME(__, 22float2)(GANTRY_TWO pair) { return {pair.x, pair.y}; }
inline GANTRY_ONE GANTRY_NAME(__low2, )(GANTRY_TWO pair) { return pair.x; }
inline GANTRY_ONE GANTRY_NAME(__high2, )(GANTRY_TWO pair) { return pair.y; }
inline float __low2float(GANTRY_TWO pair) { return pair.x; }
inline float __high2float(GANTRY_TWO pair) { return pair.y; }
inline GANTRY_TWO __lowhigh2highlow(GANTRY_TWO pair) { return {pair.y, pair.x}; }

#define GANTRY_HOST_UNARY_PAIR(one, two, function)                   \
  inline GANTRY_ONE one(GANTRY_ONE x) { return function(float(x)); } \
  inline GANTRY_TWO two(GANTRY_TWO x) { return {one(x.x), one(x.y)}; }
#define GANTRY_HOST_BINARY_PAIR(name, result)                           \
  inline GANTRY_ONE name(GANTRY_ONE x, GANTRY_ONE y) { return result; } \
  inline GANTRY_TWO name##2(GANTRY_TWO x, GANTRY_TWO y) { return {name(x.x, y.x), name(x.y, y.y)}; }
#define GANTRY_HOST_OPERATOR(op)                                                                 \
  inline GANTRY_ONE operator op(GANTRY_ONE x, GANTRY_ONE y) { return float(x) op float(y); }     \
  inline GANTRY_TWO operator op(GANTRY_TWO x, GANTRY_TWO y) { return {x.x op y.x, x.y op y.y}; } \
  inline GANTRY_ONE& operator op##=(GANTRY_ONE & x, GANTRY_ONE y) { return x = x op y; }         \
  inline GANTRY_TWO& operator op##=(GANTRY_TWO & x, GANTRY_TWO y) { return x = x op y; }
#define GANTRY_HOST_COMPARISON(name, op)                                               \
  inline bool operator op(GANTRY_ONE x, GANTRY_ONE y) { return float(x) op float(y); } \
  inline bool name(GANTRY_ONE x, GANTRY_ONE y) {                                       \
    return x op y && !__builtin_isunordered(float(x), float(y));                       \
  }

GANTRY_HOST_OPERATOR(+)
GANTRY_HOST_OPERATOR(-)
GANTRY_HOST_OPERATOR(*)
GANTRY_HOST_OPERATOR(/)
GANTRY_HOST_COMPARISON(__heq, ==)
GANTRY_HOST_COMPARISON(__hne, !=)
GANTRY_HOST_COMPARISON(__hlt, <)
GANTRY_HOST_COMPARISON(__hle, <=)
GANTRY_HOST_COMPARISON(__hgt, >)
GANTRY_HOST_COMPARISON(__hge, >=)
GANTRY_HOST_BINARY_PAIR(__hadd, x + y)
GANTRY_HOST_BINARY_PAIR(__hsub, x - y)
GANTRY_HOST_BINARY_PAIR(__hmul, (x * y))
GANTRY_HOST_BINARY_PAIR(__hmin, fminf(x, y))
GANTRY_HOST_BINARY_PAIR(__hmax, fmaxf(x, y))
GANTRY_HOST_UNARY_PAIR(operator-, operator-, -)
GANTRY_HOST_UNARY_PAIR(__hneg, __hneg2, -)
GANTRY_HOST_UNARY_PAIR(__habs, __habs2, fabsf)
GANTRY_HOST_UNARY_PAIR(hrcp, h2rcp, 1 /)
GANTRY_HOST_UNARY_PAIR(hsqrt, h2sqrt, sqrtf)
GANTRY_HOST_UNARY_PAIR(hrsqrt, h2rsqrt, rsqrtf)
GANTRY_HOST_UNARY_PAIR(hexp, h2exp, expf)
GANTRY_HOST_UNARY_PAIR(hexp2, h2exp2, exp2f)
GANTRY_HOST_UNARY_PAIR(hlog, h2log, logf)
GANTRY_HOST_UNARY_PAIR(hlog2, h2log2, log2f)
GANTRY_HOST_UNARY_PAIR(hsin, h2sin, sinf)
GANTRY_HOST_UNARY_PAIR(hcos, h2cos, cosf)
GANTRY_HOST_UNARY_PAIR(htanh, h2tanh, tanhf)
GANTRY_HOST_UNARY_PAIR(hfloor, h2floor, floorf)
GANTRY_HOST_UNARY_PAIR(hceil, h2ceil, ceilf)
GANTRY_HOST_UNARY_PAIR(hrint, h2rint, rintf)

inline GANTRY_ONE __hdiv(GANTRY_ONE x, GANTRY_ONE y) { return x / y; }
inline GANTRY_TWO __h2div(GANTRY_TWO x, GANTRY_TWO y) { return x / y; }
inline GANTRY_ONE __hfma(GANTRY_ONE x, GANTRY_ONE y, GANTRY_ONE z) {
  return double{float(x)} * float(y) + float(z);
}
inline GANTRY_TWO __hfma2(GANTRY_TWO x, GANTRY_TWO y, GANTRY_TWO z) {
  return {__hfma(x.x, y.x, z.x), __hfma(x.y, y.y, z.y)};
}
inline bool __hisnan(GANTRY_ONE x) { return x != x; }
inline int __hisinf(GANTRY_ONE x) { return __builtin_isinf_sign(float(x)); }

#undef GANTRY_ONE
#undef GANTRY_TWO
#undef GANTRY_NAME

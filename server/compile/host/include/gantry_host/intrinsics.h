// Loads and stores with cache hints, bit operations, and conversions with a named rounding.
#pragma once

#include "atomics.h"

#define GANTRY_HOST_LOAD(name)       \
  template <typename Value>          \
  Value name(const Value* address) { \
    return *address;                 \
  }
#define GANTRY_HOST_STORE(name)                                                 \
  template <typename Value>                                                     \
  void name(Value* address, typename gantry_host::Exactly<Value>::Type value) { \
    *address = value;                                                           \
  }

GANTRY_HOST_LOAD(__ldg)
GANTRY_HOST_LOAD(__ldca)
GANTRY_HOST_LOAD(__ldcg)
GANTRY_HOST_LOAD(__ldcs)
GANTRY_HOST_STORE(__stcg)
GANTRY_HOST_STORE(__stcs)
GANTRY_HOST_STORE(__stwb)
GANTRY_HOST_STORE(__stwt)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  const unsigned long long bytes = 1ull * y << 32 | x;
  unsigned result = 0;
  for (int at = 0; at < 4; ++at) result |= (bytes >> 8 * (selector >> 4 * at & 7) & 0xff) << 8 * at;
  return result;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (1ull * high << 32 | low) << shift % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (1ull * high << 32 | low) >> shift % 32;
}

inline int __mul24(int x, int y) { return 1ll * (x << 8 >> 8) * (y << 8 >> 8); }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline int __mulhi(int x, int y) { return 1ll * x * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return 1ull * x * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return __int128_t{x} * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return __uint128_t{x} * y >> 64;
}

inline int __dp4a(int x, int y, int sum) {
  for (int at = 0; at < 32; at += 8)
    sum += static_cast<signed char>(x >> at) * static_cast<signed char>(y >> at);
  return sum;
}
inline unsigned __dp4a(unsigned x, unsigned y, unsigned sum) {
  for (int at = 0; at < 32; at += 8) sum += (x >> at & 0xff) * (y >> at & 0xff);
  return sum;
}

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

inline float __int2float_rn(int x) { return x; }
inline float __uint2float_rn(unsigned x) { return x; }
inline float __double2float_rn(double x) { return x; }

namespace gantry_host {
inline long long saturate(double x, double low, double high) {
  return x != x ? 0 : x < low ? low : x > high ? high : x;
}
}  // namespace gantry_host

#define GANTRY_HOST_TO_INTEGER(mode, round)                                                                 \
  inline int __double2int_##mode(double x) { return gantry_host::saturate(round(x), -0x1p31, 0x1p31 - 1); } \
  inline int __float2int_##mode(float x) { return __double2int_##mode(x); }                                 \
  inline unsigned __float2uint_##mode(float x) { return gantry_host::saturate(round(x), 0, 0x1p32 - 1); }

GANTRY_HOST_TO_INTEGER(rn, __builtin_rint)
GANTRY_HOST_TO_INTEGER(rz, __builtin_trunc)
GANTRY_HOST_TO_INTEGER(ru, __builtin_ceil)
GANTRY_HOST_TO_INTEGER(rd, __builtin_floor)

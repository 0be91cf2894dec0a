// Stands in for <cstdint> under NVRTC; the prelude has the common types. libcu++'s would clash with source
// that defines uint64_t as the host's C library does.
#pragma once

#define GANTRY_INTEGER_TYPES                               \
  typedef signed char int_least8_t, int_fast8_t;           \
  typedef short int_least16_t, int_fast16_t;               \
  typedef int int_least32_t, int_fast32_t;                 \
  typedef long long int_least64_t, int_fast64_t, intmax_t; \
  typedef unsigned char uint_least8_t, uint_fast8_t;       \
  typedef unsigned short uint_least16_t, uint_fast16_t;    \
  typedef unsigned uint_least32_t, uint_fast32_t;          \
  typedef unsigned long long uint_least64_t, uint_fast64_t, uintmax_t;
GANTRY_INTEGER_TYPES
namespace std {
GANTRY_INTEGER_TYPES
}
#undef GANTRY_INTEGER_TYPES

#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define INTPTR_MIN LLONG_MIN
#define INTPTR_MAX LLONG_MAX
#define UINTPTR_MAX ULLONG_MAX
#define INTMAX_MIN LLONG_MIN
#define INTMAX_MAX LLONG_MAX
#define UINTMAX_MAX ULLONG_MAX
#define PTRDIFF_MIN LONG_MIN
#define PTRDIFF_MAX LONG_MAX
#define SIZE_MAX ULONG_MAX

#define INT8_C(x) x
#define UINT8_C(x) x
#define INT16_C(x) x
#define UINT16_C(x) x
#define INT32_C(x) x
#define UINT32_C(x) x##U
#define INT64_C(x) x##LL
#define UINT64_C(x) x##ULL
#define INTMAX_C(x) x##LL
#define UINTMAX_C(x) x##ULL

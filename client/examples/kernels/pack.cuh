// Eight neighbouring values: half precision in memory, single precision in arithmetic.
//
// `Divisor` is the pointer's hint. Where it is 16 a pack moves in one instruction; with any other the kernels
// are slower and still right.
#pragma once

#include <cuda_fp16.h>

#include "shape.h"

using namespace gantry::example;

union alignas(16) Pack {
  unsigned short halves[kPack];
  unsigned pairs[kPack / 2];
  uint4 whole;

  __device__ float operator[](int i) const { return __half2float(__ushort_as_half(halves[i])); }
};

template <int Divisor>
__device__ Pack load(const __half* from) {
  Pack pack;
  if constexpr (Divisor >= 16) {
    pack.whole = *reinterpret_cast<const uint4*>(from);
  } else {
    for (int i = 0; i < kPack; ++i) pack.halves[i] = __half_as_ushort(from[i]);
  }
  return pack;
}

template <int Divisor>
__device__ void store(__half* to, const float (&values)[kPack]) {
  Pack pack;
  for (int i = 0; i < kPack; ++i) pack.halves[i] = __half_as_ushort(__float2half(values[i]));
  if constexpr (Divisor >= 16) {
    *reinterpret_cast<uint4*>(to) = pack.whole;
  } else {
    for (int i = 0; i < kPack; ++i) to[i] = __ushort_as_half(pack.halves[i]);
  }
}

// Conversions between float and the bits of the 16-bit formats, to nearest with ties to even.
#pragma once

#include "intrinsics.h"

namespace gantry_host {

inline constexpr unsigned short kNarrowNan = 0x7fff;

// A float that rounds to a 16-bit format as the exact value would: an inexact one gets an odd last bit.
template <typename Value>
float round_to_odd(Value value) {
  const auto exact = static_cast<long double>(value);
  const auto nearest = static_cast<float>(exact);
  if (nearest == exact || nearest != nearest) return nearest;
  const bool went_outward = __builtin_fabsl(nearest) > __builtin_fabsl(exact);
  return __uint_as_float((__float_as_uint(nearest) - went_outward) | 1);
}

inline unsigned shift_to_nearest(unsigned bits, unsigned shift) {
  return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

inline float widen_half(unsigned short bits) {
  const unsigned sign = (bits & 0x8000u) << 16;
  const unsigned magnitude = bits & 0x7fff;
  if (magnitude < 0x400) return __uint_as_float(sign | __float_as_uint(magnitude * 0x1p-24f));
  const unsigned rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  return __uint_as_float(sign | ((magnitude << 13) + (rebias << 23)));
}

inline unsigned short narrow_half(float value) {
  const unsigned sign = __float_as_uint(value) >> 16 & 0x8000;
  const float magnitude = __builtin_fabsf(value);
  if (value != value) return kNarrowNan;
  if (magnitude >= 0x1p16f) return sign | 0x7c00;
  // Floats just above one half lie 2^-24 apart, as subnormal halves do.
  if (magnitude < 0x1p-14f) return sign | (__float_as_uint(magnitude + 0.5f) - __float_as_uint(0.5f));
  return sign | shift_to_nearest(__float_as_uint(magnitude) - ((127 - 15) << 23), 13);
}

inline float widen_bfloat16(unsigned short bits) { return __uint_as_float(unsigned{bits} << 16); }

inline unsigned short narrow_bfloat16(float value) {
  return value != value ? kNarrowNan : shift_to_nearest(__float_as_uint(value), 16);
}

}  // namespace gantry_host

// Shuffles, votes and reductions among the lanes of a warp.
#pragma once

#include "threads.h"

namespace gantry_host {

inline int lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % kWarpSize;
}

inline Exchanged exchange(unsigned mask, unsigned long long value, unsigned source_lane) {
  const Turn turn;
  return gantry_block->exchange(gantry_block, mask, value, source_lane);
}

template <typename Value>
  requires(sizeof(Value) <= 8)
Value shuffle(unsigned mask, Value value, unsigned source_lane) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = exchange(mask, bits, source_lane).value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

// Calls visit(lane, its value) for each lane that takes part.
template <typename Value, typename Visit>
void gather(unsigned mask, Value value, Visit visit) {
  for (unsigned rest = exchange(mask, 1, 0).ballot; rest != 0; rest &= rest - 1) {
    visit(__builtin_ctz(rest), shuffle(mask, value, __builtin_ctz(rest)));
  }
}

}  // namespace gantry_host

template <typename Value>
Value __shfl_sync(unsigned mask, Value value, int source, int width = warpSize) {
  return gantry_host::shuffle(mask, value, (gantry_host::lane() & -width) | (source & (width - 1)));
}

template <typename Value>
Value __shfl_up_sync(unsigned mask, Value value, unsigned delta, int width = warpSize) {
  const unsigned lane = gantry_host::lane();
  delta %= warpSize;
  return gantry_host::shuffle(mask, value, (lane & (width - 1)) >= delta ? lane - delta : lane);
}

template <typename Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned delta, int width = warpSize) {
  const unsigned lane = gantry_host::lane();
  delta %= warpSize;
  return gantry_host::shuffle(mask, value, lane + delta <= (lane | (width - 1)) ? lane + delta : lane);
}

// A lane may read from an earlier group of `width` lanes, but not from a later one.
template <typename Value>
Value __shfl_xor_sync(unsigned mask, Value value, int lane_mask, int width = warpSize) {
  const int lane = gantry_host::lane();
  const int source = lane ^ (lane_mask & (warpSize - 1));
  return gantry_host::shuffle(mask, value, source <= (lane | (width - 1)) ? source : lane);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return gantry_host::exchange(mask, vote != 0, 0).ballot;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { __ballot_sync(mask, 0); }

inline unsigned __activemask(unsigned site = __builtin_LINE()) {
  const gantry_host::Turn turn;
  return gantry_block->converge(gantry_block, site);
}

template <typename Value>
unsigned __match_any_sync(unsigned mask, Value value) {
  unsigned same = 0;
  gantry_host::gather(mask, value, [&](int lane, Value other) {
    same |= unsigned{__builtin_memcmp(&value, &other, sizeof value) == 0} << lane;
  });
  return same;
}

#define GANTRY_HOST_REDUCE(name, combined)                    \
  template <typename Value>                                   \
  Value __reduce_##name##_sync(unsigned mask, Value value) {  \
    Value a = value;                                          \
    gantry_host::gather(mask, value, [&](int lane, Value b) { \
      if (lane != gantry_host::lane()) a = (combined);        \
    });                                                       \
    return a;                                                 \
  }

GANTRY_HOST_REDUCE(add, a + b)
GANTRY_HOST_REDUCE(min, b < a ? b : a)
GANTRY_HOST_REDUCE(max, b > a ? b : a)
GANTRY_HOST_REDUCE(and, a& b)
GANTRY_HOST_REDUCE(or, a | b)
GANTRY_HOST_REDUCE(xor, a ^ b)

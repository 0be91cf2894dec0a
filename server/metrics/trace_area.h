// Where a worker records batches during a trace. The memory is the supervisor's, so a record outlives a
// fault.
//
// Only the dispatch thread writes. The supervisor may read at any time, and trusts nothing here. A worker
// that dies halfway leaves a record whose later times are 0.
#pragma once

#include "server/metrics/stats.h"

namespace gantry::metrics {

// The fields are those of v1::TracedBatch.
struct BatchRecord {
  Count client;
  Count number;
  Count submitted;
  Count taken;
  Count missed;
  Count launched;
  Count ended;
  std::atomic<std::uint32_t> code;
  std::atomic<bool> replayed;
  // The fields after `resolved` may be read once it is set.
  std::atomic<std::uint64_t> resolved;
  std::uint32_t launches;
  std::uint32_t misses;
  std::uint32_t rows;
  std::uint32_t size;
  std::uint8_t dry;
  std::array<char, 64> kernel;  // The kernels' names, padded with zeros.
  // A profiled batch has so many of TraceArea::items, from `first_item` on, once this count is set.
  std::atomic<std::uint32_t> items;
  std::uint32_t first_item;
};

// The fields are those of v1::TracedItem.
struct ItemRecord {
  std::uint64_t start;
  std::uint64_t time;
  std::uint32_t index;
  Dim3 grid;
  Dim3 block;
  std::uint32_t shared_bytes;
  std::uint32_t registers;
  float occupancy;
  std::array<char, 64> name;
};

struct TraceArea {
  static constexpr std::size_t kRecords = 1 << 18;
  static constexpr std::size_t kItems = 1 << 17;

  // The number of batches so far, stored once a batch's record has begun. It counts on when the records are
  // full.
  alignas(64) std::atomic<std::uint64_t> batches;
  alignas(64) std::array<BatchRecord, kRecords> records;
  // A batch whose items do not all fit has none.
  std::uint32_t items_used;
  std::array<ItemRecord, kItems> items;
};

// A time as a record holds it: in nanoseconds of CLOCK_MONOTONIC.
inline std::uint64_t trace_time(std::chrono::steady_clock::time_point time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

}  // namespace gantry::metrics

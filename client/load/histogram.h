// Latencies, in buckets that are less than 1% wide. Its size does not grow with their number. A plain value.
#pragma once

#include <cstdint>
#include <vector>

#include "client/load/plan.h"

namespace gantry::load {

class Histogram {
 public:
  void add(Nanoseconds latency);

  std::uint64_t count() const { return count_; }
  // Each is zero when there are none.
  Nanoseconds max() const { return max_; }
  Nanoseconds mean() const;
  // By nearest rank, rounded up to the end of its bucket.
  Nanoseconds percentile(double percent) const;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  double sum_ = 0;
  Nanoseconds max_{};
};

}  // namespace gantry::load

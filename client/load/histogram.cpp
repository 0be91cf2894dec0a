#include "client/load/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gantry::load {
namespace {

// A bucket is a value's leading bit, and this many after it.
constexpr int kFractionBits = 7;

std::size_t bucket_of(std::uint64_t value) {
  const auto shift = static_cast<std::size_t>(std::bit_width(value >> (kFractionBits + 1)));
  return (shift << kFractionBits) + (value >> shift);
}

std::int64_t last_of_bucket(std::size_t bucket) {
  const std::size_t shift = std::max<std::size_t>(bucket >> kFractionBits, 1) - 1;
  return static_cast<std::int64_t>(((bucket - (shift << kFractionBits) + 1) << shift) - 1);
}

}  // namespace

void Histogram::add(Nanoseconds latency) {
  latency = std::max(latency, Nanoseconds());
  const std::size_t bucket = bucket_of(latency.count());
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
  sum_ += static_cast<double>(latency.count());
  max_ = std::max(max_, latency);
}

Nanoseconds Histogram::mean() const {
  return Nanoseconds(count_ == 0 ? 0 : std::llround(sum_ / static_cast<double>(count_)));
}

Nanoseconds Histogram::percentile(double percent) const {
  // 99.9 is a little more than that in binary, which must not cost a rank.
  const double rank = std::max(1.0, std::ceil(static_cast<double>(count_) * percent / 100 - 1e-6));
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) >= rank) return std::min(Nanoseconds(last_of_bucket(bucket)), max_);
  }
  return max_;
}

}  // namespace gantry::load

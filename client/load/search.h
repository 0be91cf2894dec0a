// Picks the rates of a sweep: it steps away from the first until one passes and one fails, and then bisects.
// A plain value.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "client/load/plan.h"

namespace gantry::load {

class Search {
 public:
  static constexpr double kPrecision = 1.05;

  // It gives up below `lowest`.
  Search(double first, double lowest) : next_(first), lowest_(lowest) {}

  // Nothing once the search is over.
  std::optional<double> next() const { return next_; }

  void record(double rate, bool passed) {
    (passed ? passed_ : failed_) = rate;
    next_.reset();
    if (passed_ == 0) {
      if (rate / 2 >= lowest_) next_ = rate / 2;
    } else if (failed_ == 0) {
      if (rate < kMaxRate) next_ = std::min(rate * 2, kMaxRate);
    } else if (failed_ > passed_ * kPrecision) {
      next_ = std::sqrt(passed_ * failed_);
    }
  }

 private:
  std::optional<double> next_;
  double lowest_;
  double passed_ = 0;
  double failed_ = 0;
};

}  // namespace gantry::load

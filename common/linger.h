// Learns how long it pays to go on spinning once all work has ended.
#pragma once

#include <algorithm>
#include <array>

#include "common/clock.h"

namespace gantry {

// The thread that spins owns it, and no other uses it.
class Linger {
 public:
  // It starts at `longest`, which it never exceeds. Unless it `adapts`, it stays there.
  explicit Linger(Duration longest, bool adapts = true) : longest_(longest), adapts_(adapts), time_(longest) {
    gaps_.fill(longest);
  }

  Duration time() const { return time_; }
  // Notes that a request came so long after all work had ended. A request that was `foreseen` would have
  // found the thread awake without any lingering.
  void note_gap(Duration gap, bool foreseen = false) {
    if (adapts_ && gap > kShortest) note_long_gap(foreseen ? Duration::max() : gap);
  }

 private:
  static constexpr Duration kShortest = std::chrono::microseconds(100);

  // One short gap among the latest is taken for chance.
  void note_long_gap(Duration gap) {
    gaps_[noted_++ % gaps_.size()] = gap;
    int bridged = 0;
    Duration widest{};
    for (const Duration each : gaps_) {
      if (each > longest_) continue;
      ++bridged;
      widest = std::max(widest, each);
    }
    time_ = std::min(bridged > 1 ? 2 * widest : kShortest, longest_);
  }

  Duration longest_;
  bool adapts_;
  Duration time_;
  std::array<Duration, 16> gaps_{};
  std::size_t noted_ = 0;
};

}  // namespace gantry

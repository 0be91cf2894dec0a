#include "common/rhythm.h"

#include <span>
#include <utility>

namespace gantry {
namespace {

constexpr std::size_t kFewestIntervals = 3;
constexpr int kMostSkippedTicks = 3;
// A window reaches this much beyond the jitter on each side.
constexpr Duration kMargin = std::chrono::microseconds(100);
// Waiting through a wider window would cost more than the wake-up that it saves is worth.
constexpr Duration kMostJitter = std::chrono::milliseconds(2);

}  // namespace

void Rhythm::note_burst(TimePoint now) {
  const Duration interval = now - std::exchange(last_burst_, now);
  period_ = {};
  if (interval > kLongestPeriod) {
    bursts_ = 0;
    return;
  }
  intervals_[bursts_++ % intervals_.size()] = interval;
  if (bursts_ < kFewestIntervals) return;
  auto copy = intervals_;
  const auto known = std::span(copy).first(std::min(bursts_, copy.size()));
  std::ranges::sort(known);
  const Duration period = known[(known.size() - 1) / 2];
  // A tick without a request makes an interval of two periods.
  for (Duration& each : known) {
    const auto ticks = std::clamp<Duration::rep>((each + period / 2) / period, 1, 1 + kMostSkippedTicks);
    each = std::chrono::abs(each - ticks * period);
  }
  // One late burst spoils the intervals on both its sides.
  std::ranges::sort(known);
  jitter_ = known[known.size() - (known.size() < copy.size() ? 1 : 3)];
  if (jitter_ <= std::min(period / 8, kMostJitter)) period_ = period;
}

std::optional<Window> Rhythm::next(TimePoint now) const {
  const Duration reach = 2 * jitter_ + kMargin;
  for (int tick = 1; period_ != Duration() && tick <= 1 + kMostSkippedTicks; ++tick) {
    const TimePoint due = last_burst_ + tick * period_;
    if (now < due + reach) return Window{due - reach, due + reach};
  }
  return std::nullopt;
}

}  // namespace gantry

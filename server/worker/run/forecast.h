// Tells the dispatcher when requests are likely to come, so that it is awake then and asleep otherwise.
#pragma once

#include <array>
#include <optional>

#include "common/clock.h"
#include "common/linger.h"

namespace gantry::worker {

// A stretch of time in which a request is expected.
struct Window {
  TimePoint from;
  TimePoint until;
};

// Learns whether one client sends at a steady period, as a game server does at its ticks. A tick may hold
// several requests, so the rhythm is that of *bursts*: a burst starts with the first request after a pause. A
// Lane owns it, and only the dispatch thread uses it.
class Rhythm {
 public:
  // Notes a request that found the client without work under way. Its last work ended at `idle_since`.
  void note_request(TimePoint idle_since, TimePoint now) {
    if (now - idle_since >= kPause) note_burst(now);
  }
  // Gives the window of the next burst that is not over yet. It gives nothing for a client without a rhythm,
  // or one that has let several ticks pass.
  std::optional<Window> next(TimePoint now) const;

  static constexpr Duration kLongestPeriod = std::chrono::milliseconds(1100);

 private:
  static constexpr Duration kPause = std::chrono::milliseconds(1);

  void note_burst(TimePoint now);

  std::array<Duration, 8> intervals_{};  // Between the latest bursts' starts, in no order.
  std::size_t bursts_ = 0;
  TimePoint last_burst_{};
  Duration period_{};  // It is zero if there is no rhythm.
  Duration jitter_{};
};

}  // namespace gantry::worker

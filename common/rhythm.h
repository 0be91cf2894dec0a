// Tells the daemon when a client's requests are likely to come, so that it is awake then and asleep
// otherwise.
#pragma once

#include <array>
#include <optional>

#include "common/clock.h"

namespace gantry {

// A stretch of time in which a request is expected.
struct Window {
  TimePoint from;
  TimePoint until;

  // Waking up and warming up take a while, so a thread that sleeps must start at this time.
  TimePoint wake_at() const { return from - std::chrono::microseconds(200); }
};

// Learns whether one client sends at a steady period, as a game server does at its ticks. A tick may hold
// several requests, so the rhythm is that of *bursts*: a burst starts with the first request after a pause.
// One thread uses it.
class Rhythm {
 public:
  // Notes a request that found the client without work under way. Its last work ended at `idle_since`. It
  // gives whether the request was *foreseen*: a thread that woke for the window has been awake for it.
  bool note_request(TimePoint idle_since, TimePoint now) {
    const std::optional<Window> window = next(now);
    if (now - idle_since >= kPause) note_burst(now);
    return window && now >= window->wake_at();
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

}  // namespace gantry

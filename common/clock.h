// Time, and waiting for it by spinning or on descriptors.
#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <span>

namespace gantry {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;

// Tells the CPU that this is a spin loop.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

// Returns when a descriptor is ready, a signal comes or the deadline passes.
inline void poll_until(std::span<pollfd> descriptors, TimePoint deadline) {
  const TimePoint now = Clock::now();
  const std::chrono::nanoseconds left = std::max(deadline, now) - now;
  const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
  ppoll(descriptors.data(), descriptors.size(), deadline == TimePoint::max() ? nullptr : &timeout, nullptr);
}

}  // namespace gantry

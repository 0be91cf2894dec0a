// Lets a busy thread keep a job to itself, which other threads do for it once it has been away for a while.
// extend() is cheap, and nobody is woken for it. Safe from any thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/clock.h"

namespace gantry {

class Claim {
 public:
  void extend(Duration time) { until_.store(Clock::now() + time, std::memory_order_relaxed); }
  bool holds() const { return Clock::now() < until_.load(); }

  void end() {
    const std::lock_guard lock(mutex_);
    until_ = TimePoint();
    ended_.notify_all();
  }

  void await_end() {
    std::unique_lock lock(mutex_);
    while (holds()) ended_.wait_until(lock, until_.load());
  }

 private:
  std::atomic<TimePoint> until_{};
  std::mutex mutex_;
  std::condition_variable ended_;
};

}  // namespace gantry

// A request on the stack of a thread that waits for it.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <span>

#include "common/clock.h"
#include "gantry/batcher.h"

namespace gantry::detail {

class BlockingRequest final : public BatchRequest {
 public:
  BlockingRequest(const void* value, std::span<std::byte> output, std::uint64_t& generation)
      : output_(output), generation_(generation) {
    input = value;
  }

  void finish(const Status& status, const void* output, std::uint64_t generation) override {
    status_ = status;
    generation_ = generation;
    if (output != nullptr) std::memcpy(output_.data(), output, output_.size());
    // The waiter may return at once. Unlike notify_one(), the system call needs only the address.
    const void* address = &state_;
    if (state_.exchange(kDone) == kAsleep) syscall(SYS_futex, address, FUTEX_WAKE_PRIVATE, 1);
  }

  Status wait(Duration spin) {
    for (const TimePoint until = Clock::now() + spin; state_.load() != kDone && Clock::now() < until;)
      relax();
    if (State expected = kAwake; state_.compare_exchange_strong(expected, kAsleep)) {
      while (state_.load() != kDone) syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kAsleep, nullptr);
    }
    return std::move(status_);
  }

 private:
  enum State : std::uint32_t { kAwake, kAsleep, kDone };

  std::span<std::byte> output_;
  std::uint64_t& generation_;
  Status status_;
  std::atomic<State> state_ = kAwake;
};

}  // namespace gantry::detail

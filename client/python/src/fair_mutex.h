// A mutex that threads get in the order in which they ask. With std::mutex, a thread that unlocks and locks
// again at once can keep the others out for ever.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace gantry::python {

class FairMutex {
 public:
  void lock() {
    std::unique_lock guard(mutex_);
    const std::uint64_t turn = next_++;
    changed_.wait(guard, [&] { return serving_ == turn; });
  }

  void unlock() {
    const std::lock_guard guard(mutex_);
    ++serving_;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t next_ = 0;
  std::uint64_t serving_ = 0;
};

}  // namespace gantry::python

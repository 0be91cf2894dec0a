// Wakes the clients whose calls or batches have ended.
#pragma once

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "common/clock.h"

namespace gantry::worker {

// Waking a process takes several microseconds, and a pass can end the calls of hundreds. So the dispatch
// thread wakes only a lone one or two itself, and queues more for other threads while it starts the next
// pass. The Switchboard owns the waker, and only the dispatch thread calls it. No method waits.
class Waker {
 public:
  using Word = const std::atomic<std::uint32_t>*;

  // With `spins`, a thread that has run out of work watches the queue for a moment before it sleeps.
  Waker(int cpus, bool spins);
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker();

  // Notes a word from RingConsumer::begin_waking_producer(), which may be null.
  void add(Word word) {
    if (word != nullptr) noted_.push_back(word);
  }
  // Has all that have been noted woken. If `more_will_follow`, even a lone one is worth a thread that spins.
  void flush(bool more_will_follow = false) {
    if (!noted_.empty()) hand_over(more_will_follow && spins_);
  }

 private:
  void hand_over(bool always);
  void call_for_help();
  void serve();
  bool wake_next();
  bool watch_queue();

  const bool spins_;
  const std::uint32_t thread_count_;
  std::vector<Word> noted_;
  // The queue holds the words from `taken_` up to `given_`. The threads sleep on `given_`.
  std::array<std::atomic<Word>, 1024> queue_{};
  alignas(64) std::atomic<std::uint32_t> given_ = 0;
  alignas(64) std::atomic<std::uint32_t> taken_ = 0;
  alignas(64) std::atomic<std::uint32_t> asleep_ = 0;
  std::atomic<std::uint32_t> spinning_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace gantry::worker

#include "server/worker/run/waker.h"

#include <pthread.h>

#include <algorithm>

#include "common/futex.h"

namespace gantry::worker {
namespace {

// Waking a thread to wake this many would take longer than waking them.
constexpr std::size_t kFewWords = 2;
// Another thread is woken while more than this many words wait for each that is awake.
constexpr std::uint32_t kWordsForAThread = 4;
constexpr int kMostWakerThreads = 4;
// So many threads watch an empty queue, for about as long as a busy model takes between two passes' ends.
constexpr std::uint32_t kMostSpinning = 2;
constexpr Duration kWakerSpin = std::chrono::microseconds(150);

}  // namespace

Waker::Waker(int cpus, bool spins)
    : spins_(spins && cpus > 4), thread_count_(std::clamp(cpus / 4, 1, kMostWakerThreads)) {
  while (threads_.size() < thread_count_) threads_.emplace_back([this] { serve(); });
}

Waker::~Waker() {
  stopping_ = true;
  // A null word is harmless, and a thread that is about to sleep sees the change.
  queue_[given_ % queue_.size()] = nullptr;
  ++given_;
  for (std::size_t i = 0; i < threads_.size(); ++i) futex_wake(&given_);
  for (std::thread& thread : threads_) thread.join();
}

void Waker::hand_over(bool always) {
  std::uint32_t given = given_.load(std::memory_order_relaxed);
  const std::uint32_t full = taken_.load() + queue_.size();
  const bool by_itself = !always && noted_.size() <= kFewWords && asleep_.load() == thread_count_;
  for (const Word word : noted_) {
    if (by_itself || given == full) {
      futex_wake(word);
    } else {
      queue_[given++ % queue_.size()].store(word, std::memory_order_relaxed);
    }
  }
  noted_.clear();
  if (by_itself) return;
  given_.store(given);
  // A thread that is awake calls for help itself, which spares the dispatch thread the system call.
  if (asleep_.load() == thread_count_) futex_wake(&given_);
}

void Waker::call_for_help() {
  const std::uint32_t taken = taken_.load();
  const std::uint32_t asleep = asleep_.load();
  if (asleep > 0 && given_.load() - taken > kWordsForAThread * (thread_count_ - asleep)) futex_wake(&given_);
}

void Waker::serve() {
  pthread_setname_np(pthread_self(), "gantry-waker");
  for (std::uint32_t woken = 0; !stopping_;) {
    if (woken % kWordsForAThread == 0) call_for_help();
    woken = wake_next() ? woken + 1 : 0;
    if (woken > 0 || watch_queue()) continue;
    ++asleep_;
    if (const std::uint32_t given = given_.load(); given == taken_.load() && !stopping_)
      futex_wait(given_, given, TimePoint::max());
    --asleep_;
  }
}

bool Waker::wake_next() {
  for (std::uint32_t taken = taken_.load(); taken != given_.load();) {
    const Word word = queue_[taken % queue_.size()].load(std::memory_order_relaxed);
    if (!taken_.compare_exchange_weak(taken, taken + 1)) continue;
    futex_wake(word);
    return true;
  }
  return false;
}

// Gives true if a word has come.
bool Waker::watch_queue() {
  const auto has_work = [this] { return taken_.load() != given_.load(); };
  if (spinning_++ < kMostSpinning && spins_) {
    for (const TimePoint end = Clock::now() + kWakerSpin; !has_work() && Clock::now() < end;) relax();
  }
  --spinning_;
  return has_work();
}

}  // namespace gantry::worker

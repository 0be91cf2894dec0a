// A stand-in for the daemon, whose batches end when and as the test says. An output is its input negated.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "client/src/batcher/runner.h"

namespace gantry::testing {

class Script final : public detail::BatchRunner {
 public:
  explicit Script(std::vector<std::size_t> ladder) : ladder_(std::move(ladder)) {}

  // Waits for the next batch to start, and gives its rows.
  std::vector<int> next_batch() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !started_.empty(); });
    return pop(started_);
  }
  void end_batch(const Status& status = {}, std::uint64_t generation = 0) {
    change([&] { endings_.push_back({status, generation}); });
  }
  // From now on, batches succeed by themselves.
  void run_freely() {
    change([&] { free_ = true; });
  }
  void answer_loads_with(const Status& status) {
    change([&] { load_status_ = status; });
  }
  void await_loads(int count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return loads_ >= count; });
  }

  Status load() override {
    Status status;
    change([&] { ++loads_, status = load_status_; });
    return status;
  }
  std::byte* inputs(std::size_t slot) override { return reinterpret_cast<std::byte*>(rows_[slot].data()); }
  const std::byte* outputs(std::size_t slot) override { return inputs(slot); }
  void start(std::size_t slot, std::size_t step) override {
    const auto rows = std::span(rows_[slot]).first(ladder_[step]);
    change([&] { started_.emplace_back(rows.begin(), rows.end()); });
    for (int& row : rows) row = -row;
  }
  std::optional<Ending> poll(std::size_t /*slot*/) override {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::milliseconds(1), [&] { return may_end(); });
    return may_end() ? std::optional(ending()) : std::nullopt;
  }
  Ending wait(std::size_t /*slot*/) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return may_end(); });
    return ending();
  }
  int descriptor() override { return -1; }

 private:
  template <typename T>
  static T pop(std::deque<T>& queue) {
    T first = std::move(queue.front());
    queue.pop_front();
    return first;
  }
  template <typename Change>
  void change(Change apply) {
    const std::scoped_lock lock(mutex_);
    apply();
    changed_.notify_all();
  }
  bool may_end() const { return free_ || !endings_.empty(); }
  Ending ending() { return endings_.empty() ? Ending() : pop(endings_); }

  std::vector<std::size_t> ladder_;
  std::array<std::array<int, 64>, detail::kBatchSlots> rows_{};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::vector<int>> started_;
  std::deque<Ending> endings_;
  Status load_status_;
  int loads_ = 0;
  bool free_ = false;
};

}  // namespace gantry::testing

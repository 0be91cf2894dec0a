// The host device's streams, and the graphs that they replay.
#pragma once

#include <sched.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "server/device/device.h"

namespace gantry::device::host {

// A list of operations that owns their parameters. It serves as a graph, and as a stream's queue. Clearing
// keeps the memory, so a list in use allocates nothing once warm. One thread at a time uses it.
class OpList final : public Graph {
 public:
  struct Signal {
    std::atomic<std::uint64_t>* word = nullptr;
    std::uint64_t value = 0;
    bool is_time = false;  // The word gets the time, in nanoseconds, in place of `value`.
  };

  void add(const Op& op);
  void add(const OpList& other);
  void add(Signal signal);
  Status patch(std::size_t index, const Op& op) override;
  void clear();

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  // The signal has a null word if the entry is an operation.
  const Signal& signal(std::size_t index) const { return entries_[index].signal; }
  // The operation's spans are valid until the list changes.
  Op op(std::size_t index) const;

 private:
  struct Entry {
    Op op{};  // Its spans are empty.
    Signal signal{};
    std::size_t first_word = 0;
    std::size_t words = 0;
    std::size_t first_offset = 0;
    std::size_t offsets = 0;
  };

  std::vector<Entry> entries_;
  std::vector<std::uint64_t> words_;
  std::vector<std::uint32_t> offsets_;
};

// A queue, and a thread that starts at first use and sleeps when idle. The stream's owner and that thread
// share a lock, which neither holds while anything runs.
class HostStream final : public Stream {
 public:
  explicit HostStream(Signals& signals);
  ~HostStream() override;

  Status run(const Op& op) override;
  Status replay(Graph& graph) override;
  Status signal(std::size_t index, std::uint64_t value) override;
  Status wait() override;
  Result<std::vector<std::chrono::nanoseconds>> run_timed(std::span<const Op> ops, bool as_graph) override;
  Status health() override;
  std::optional<FaultedLaunch> faulted_launch() const override;

 private:
  template <typename Work>
  Status queue(const Work& work);
  void serve();

  Signals& signals_;
  // The CPUs of the stream's creator. The thread that first uses the stream may be pinned to one.
  cpu_set_t cpus_{};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable drained_;
  OpList queued_;
  bool running_ = false;  // The thread has taken work from the queue, and has not finished it.
  bool closing_ = false;
  // The readings of run_timed(). The thread may still store them after another stream's fault has ended it.
  std::vector<std::atomic<std::uint64_t>> times_;
  std::thread thread_;
};

}  // namespace gantry::device::host

// One batch that is *examined*: checked, profiled, or only run one item at a time.
#pragma once

#include <atomic>
#include <functional>

#include "common/clock.h"
#include "gantry/v1/batch.pb.h"
#include "server/worker/examine/buffer_guard.h"
#include "server/worker/plan/plan.h"

namespace gantry::worker {

// The dispatch thread makes it, an examining thread calls run(), and the dispatch thread then takes the
// results. It copies what it needs of the plan, apart from parameters and modules, which must last until
// then.
class Examination {
 public:
  struct Options {
    bool one_at_a_time = false;
    bool profile = false;
    // A checked batch has these two, and runs one item at a time.
    std::shared_ptr<BufferGuard> guard{};
    std::vector<GuardedBuffer> buffers{};
    // If items run one at a time, the examining thread calls this before each.
    std::function<void(const ItemFacts&)> on_item{};
  };

  Examination(const Plan& plan, std::vector<ItemFacts> items, Options options);

  // Runs the batch on the stream, which nobody else may use meanwhile, and waits for it. It stops at an item
  // that fails a check, with ABORTED, and at an error of the device.
  Status run(device::Stream& stream);

  // Gives the index of the item that is running alone, or was when run() failed. Any thread may ask.
  std::optional<std::size_t> running_item() const;
  // These two are for after run(): the warnings and any profile, and when the last item ended.
  v1::Findings& findings() { return findings_; }
  TimePoint ended() const { return ended_; }

 private:
  std::span<const device::Op> ops_of(std::size_t item) const;
  Status run_ops(device::Stream& stream, std::span<const device::Op> ops);
  Status run_item(device::Stream& stream, std::size_t index);
  void write_profile();

  std::vector<ItemFacts> items_;
  Options options_;
  std::vector<device::Op> ops_;           // None has PDL.
  std::vector<std::uint32_t> first_ops_;  // As in Plan, and then the number of operations.
  bool as_graph_;
  std::vector<std::chrono::nanoseconds> times_;  // Of the operations that have run, if they are profiled.
  std::atomic<std::size_t> running_ = SIZE_MAX;
  v1::Findings findings_;
  TimePoint ended_{};
};

// Encodes the findings in at most that many bytes. It leaves out the ends of the printed text and the profile
// if it must, and then adds a warning.
std::string encode_within(v1::Findings findings, std::size_t bytes);

}  // namespace gantry::worker

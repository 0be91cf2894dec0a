// Decides which batches run as graphs, and has those graphs built and destroyed.
#pragma once

#include <array>
#include <functional>

#include "server/worker/plan/executable.h"
#include "server/worker/threads/background.h"

namespace gantry::worker {

// Puts a line in the daemon's log.
using Warn = std::function<void(const std::string&)>;

// It serves one table of executables, which holds the graphs, and has the same owner. Only the dispatch
// thread uses it.
//
// The second batch of a shape starts a graph being built in the background, and batches run directly until it
// is ready. A batch in which most grids differ from the graph's counts as another shape. A graph gives way
// only after long disuse, so shapes that never repeat, or more shapes than fit, cost nothing but direct
// launches. A build that fails, as when device memory is short, is tried again later.
class Replay {
 public:
  static constexpr std::uint64_t kStaleAfterBatches = 1024;

  // `after_work` must run a task once the batches that are in flight now are done.
  Replay(Executables& executables, device::Device& device, Background& background,
         metrics::WorkerStats& stats, Warn warn, std::function<void(Task)> after_work)
      : executables_(executables),
        device_(device),
        background_(background),
        stats_(stats),
        warn_(std::move(warn)),
        after_work_(std::move(after_work)) {}

  // Gives the graph for a ready executable, patched to its plan, or null if the batch must run directly.
  device::Graph* graph_for(Executable& executable);
  // Starts building a ready executable's graph now, unless there is one that fits.
  void prepare(Executable& executable);
  // Whether any graph is being built.
  bool building() const { return *builds_ > 0; }
  // Builds that many more copies of each prepared batch's graph on the graph thread, and destroys them again.
  // A driver keeps the room that its graphs have needed, and holds up all launches whenever that room grows.
  void make_room(std::size_t copies);

  // Drops each graph whose Recording passes the test. It is destroyed once the batches in flight are done.
  template <typename Test>
  void drop_if(const Test& test) {
    executables_.for_each([&](Executable& each) {
      if (each.recording && test(*each.recording)) retire(each);
    });
  }

 private:
  Executable* leader_of_shape(const Plan& plan) const;
  bool take_fitting_graph(Executable& executable);
  device::Graph* use_graph(const Executable& executable);
  void build(Executable& executable, std::uint64_t evict_if_unused_for);
  void start_build(const std::shared_ptr<Recording>& recording);
  void retire(Executable& holder);

  Executables& executables_;
  device::Device& device_;
  Background& background_;
  metrics::WorkerStats& stats_;
  Warn warn_;
  std::function<void(Task)> after_work_;
  std::array<std::uint64_t, 128> seen_{};  // Hashes of the latest batches that had no graph.
  std::size_t seen_count_ = 0;
  std::shared_ptr<int> builds_ = std::make_shared<int>();  // A build may outlast this object.
};

}  // namespace gantry::worker

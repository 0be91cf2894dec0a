#include "server/worker/plan/replay.h"

#include <algorithm>
#include <list>

namespace gantry::worker {
namespace {

// A failed build is tried again after this many more batches of its shape. Each further failure doubles the
// wait.
constexpr std::uint64_t kFirstRetryAfterUses = 16;
constexpr std::uint32_t kMostDoublings = 8;

// The graph is destroyed first, on the graph thread. Only then may its variants go.
void destroy(Background& background, std::shared_ptr<Recording> recording) {
  auto work = [graph = std::move(recording->graph)] { return true; };
  background.on_graph_thread(std::move(work), [recording = std::move(recording)](bool /*destroyed*/) {});
}

bool can_replay(const Plan& plan) {
  return plan.kernels != 0 && plan.ops.size() <= Executables::kMaxGraphOps && !plan.no_replay;
}

}  // namespace

device::Graph* Replay::graph_for(Executable& executable) {
  GANTRY_CHECK(executable.state == Executable::State::kReady);
  const Plan& plan = executable.plan;
  if (!can_replay(plan)) return nullptr;
  if (take_fitting_graph(executable)) return use_graph(executable);
  Executable* leader = leader_of_shape(plan);
  if (leader != nullptr && leader->recording->is_near(plan)) {
    executable.recording.swap(leader->recording);
    return use_graph(executable);
  }

  // A shape's first graph can take near layouts, so any layout counts towards it.
  const std::uint64_t key = leader == nullptr ? plan.shape : launch::fx_hash(plan.shape, plan.layout);
  const auto sightings = std::ranges::count(seen_, key);
  seen_[seen_count_++ % seen_.size()] = key;
  // Among very many shapes, some come twice by chance, and their graphs would never be replayed.
  if (sightings >= 2 || (sightings == 1 && executables_.has_room_for_graph(plan.ops.size())))
    build(executable, kStaleAfterBatches);
  return nullptr;
}

void Replay::prepare(Executable& executable) {
  GANTRY_CHECK(executable.state == Executable::State::kReady);
  if (!can_replay(executable.plan)) return;
  if (!take_fitting_graph(executable)) return build(executable, 0);
  // A build that has failed is tried again now.
  std::uint64_t& uses_until_retry = executable.recording->uses_until_retry;
  uses_until_retry = std::min<std::uint64_t>(uses_until_retry, 1);
  use_graph(executable);
}

Executable* Replay::leader_of_shape(const Plan& plan) const {
  return executables_.find(
      [&](const Executable& each) { return each.recording && each.recording->leads_shape_of(plan); });
}

bool Replay::take_fitting_graph(Executable& executable) {
  const auto fits = [&](const Executable& each) {
    return each.recording && each.recording->fits(executable.plan);
  };
  if (fits(executable)) return true;
  Executable* holder = executables_.find(fits);
  if (holder != nullptr) executable.recording.swap(holder->recording);
  return holder != nullptr;
}

device::Graph* Replay::use_graph(const Executable& executable) {
  Recording& recording = *executable.recording;
  recording.last_used = executables_.batches();
  if (recording.graph) return recording.update(executable.plan) ? recording.graph.get() : nullptr;
  if (recording.uses_until_retry == 1) start_build(executable.recording);
  if (recording.uses_until_retry != 0) --recording.uses_until_retry;
  return nullptr;
}

void Replay::build(Executable& executable, std::uint64_t evict_if_unused_for) {
  const Plan& plan = executable.plan;
  while (!executables_.has_room_for_graph(plan.ops.size())) {
    Executable* oldest = executables_.next_to_lose_graph(evict_if_unused_for);
    if (oldest == nullptr) return;
    retire(*oldest);
  }
  if (executable.recording) executables_.set_graph_aside(executable);
  executable.recording = std::make_shared<Recording>(plan, leader_of_shape(plan) == nullptr);
  executable.recording->last_used = executables_.batches();
  start_build(executable.recording);
}

void Replay::start_build(const std::shared_ptr<Recording>& recording) {
  ++*builds_;
  background_.on_graph_thread(
      [&device = device_, ops = recording->ops()] { return device.record(ops); },
      [&background = background_, &stats = stats_, warn = warn_, builds = builds_,
       recording](Result<std::unique_ptr<device::Graph>> graph) {
        --*builds;
        if (graph.ok()) {
          stats.graphs_built.add();
          recording->graph = std::move(graph).value();
          if (recording->retired) destroy(background, recording);
          return;
        }
        stats.graph_failures.add();
        recording->uses_until_retry = kFirstRetryAfterUses << std::min(recording->failures, kMostDoublings);
        if (recording->failures++ != 0) return;
        warn(
            fmt::format("the graph for a batch of {} items could not be built, so that batch runs directly "
                        "until a later try succeeds: {}",
                        recording->ops().size(), graph.status().message()));
      });
}

void Replay::make_room(std::size_t copies) {
  const auto recordings = std::make_shared<std::list<Recording>>();
  executables_.for_each([&](const Executable& each) {
    if (each.prepared && each.recording && each.state == Executable::State::kReady)
      recordings->emplace_back(each.plan, false);
  });
  // A build that fails only leaves less room. The recordings end on the dispatch thread.
  background_.on_graph_thread(
      [&device = device_, &to_build = *recordings, copies] {
        std::vector<Result<std::unique_ptr<device::Graph>>> graphs;
        for (std::size_t copy = 0; copy < copies; ++copy) {
          for (const Recording& recording : to_build) graphs.push_back(device.record(recording.ops()));
        }
        return true;
      },
      [recordings](bool /*built*/) {});
}

void Replay::retire(Executable& holder) {
  std::shared_ptr<Recording> recording = std::move(holder.recording);
  recording->retired = true;
  // A graph that is still being built is destroyed when its build ends.
  if (!recording->graph) return;
  after_work_(
      [&background = background_, recording = std::move(recording)] { destroy(background, recording); });
}

}  // namespace gantry::worker

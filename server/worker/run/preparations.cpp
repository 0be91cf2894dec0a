#include "server/worker/run/preparations.h"

#include <cstring>

#include "common/bytes.h"

namespace gantry::worker {
namespace {

// In the reply area, each prepared batch follows its size.
using SavedSize = std::uint64_t;

}  // namespace

Preparations::Preparations(Executables& executables, Planner& planner, Replay* replay, wire::ReplyArea& area,
                           bool outlives_worker)
    : executables_(executables),
      planner_(planner),
      replay_(replay),
      area_(area),
      outlives_worker_(outlives_worker) {
  load();
}

void Preparations::add(Executable& executable) {
  if (replay_ != nullptr) replay_->prepare(executable);
  mark(executable);
  save();
}

void Preparations::renew_all(Task then) {
  executables_.for_each([](Executable& each) { each.due = each.prepared; });
  any_due_ = true;
  after_renewing_.push_back(std::move(then));
}

bool Preparations::renew_next(std::uint64_t number) {
  Executable* next =
      executables_.find([](const Executable& each) { return each.due && each.wait.is_over(); });
  if (next == nullptr) {
    any_due_ = executables_.find([](const Executable& each) { return each.due; }) != nullptr;
    return !any_due_;
  }
  // A failed compile leaves the batch prepared, since the next reload may mend it.
  if (next->wait.has_failure()) {
    next->stop_waiting();
  } else {
    planner_.plan(*next, Purpose::kPrepare, number);
  }
  next->due = next->state == Executable::State::kWaiting;
  if (next->state == Executable::State::kReady && replay_ != nullptr) replay_->prepare(*next);
  if (next->state == Executable::State::kFailed) {
    // The batch names something that has been released since.
    next->prepared = false;
    save();
  }
  return true;
}

bool Preparations::run_tasks_if_built() {
  if (replay_ != nullptr && replay_->building()) return false;
  for (Task& task : std::exchange(after_renewing_, {})) task.run();
  return true;
}

void Preparations::mark(Executable& executable) {
  executables_.mark_prepared(executable, area_.prepared.size(), sizeof(SavedSize));
}

void Preparations::save() {
  if (!outlives_worker_) return;
  area_.prepared_bytes = 0;
  std::byte* next = area_.prepared.data();
  executables_.for_each([&](const Executable& each) {
    if (!each.prepared) return;
    const SavedSize size = each.batch.size();
    GANTRY_CHECK(next + sizeof size + size <= area_.prepared.data() + area_.prepared.size());
    std::memcpy(next, &size, sizeof size);
    next = copy_span(std::span(each.batch), next + sizeof size);
  });
  area_.prepared_bytes = next - area_.prepared.data();
}

void Preparations::load() {
  auto rest =
      std::span(area_.prepared).first(std::min<std::size_t>(area_.prepared_bytes, area_.prepared.size()));
  std::vector<std::span<const std::byte>> batches;
  for (SavedSize size = 0; rest.size() >= sizeof size; rest = rest.subspan(sizeof size + size)) {
    std::memcpy(&size, rest.data(), sizeof size);
    if (size > rest.size() - sizeof size) break;
    batches.push_back(rest.subspan(sizeof size, size));
  }
  // The most recently used was saved first, and must be added last.
  for (; !batches.empty(); batches.pop_back()) {
    Executable& executable = executables_.add(batches.back());
    mark(executable);
    any_due_ = executable.due = true;
  }
}

}  // namespace gantry::worker

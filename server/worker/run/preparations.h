// Keeps one client's prepared batches prepared.
#pragma once

#include "common/ring_layout.h"
#include "server/worker/plan/planner.h"
#include "server/worker/plan/replay.h"

namespace gantry::worker {

// A prepared batch loses its plan and its graph when its code is reloaded or its worker dies. This class
// saves such batches in the client's reply area, which outlives workers, and prepares them again between the
// client's own. The Lane owns it, and also what it refers to. Only the dispatch thread uses it.
class Preparations {
 public:
  // It takes over the batches that an earlier worker has saved in the area. `replay` is null if graphs are
  // off. Unless the area `outlives_worker`, nothing is saved there.
  Preparations(Executables& executables, Planner& planner, Replay* replay, wire::ReplyArea& area,
               bool outlives_worker);

  // Adds a ready executable, and starts building its graph.
  void add(Executable& executable);
  // Makes all the batches due to be prepared again. The task runs when they have been.
  void renew_all(Task then);

  bool any_due() const { return any_due_; }
  // Whether renew_next() or run_tasks() has work to do, now or later.
  bool busy() const { return any_due_ || !after_renewing_.empty(); }
  // Takes one step with one batch that is due, which can displace any spare executable. `number` is that of
  // the client's next batch. False if all that are due are waiting.
  bool renew_next(std::uint64_t number);
  // Runs the tasks of renew_all() once the graphs are built, and gives whether there were any. No batch may
  // be due.
  bool run_tasks() { return !after_renewing_.empty() && run_tasks_if_built(); }

 private:
  bool run_tasks_if_built();
  void mark(Executable& executable);
  void save();
  void load();

  Executables& executables_;
  Planner& planner_;
  Replay* replay_;
  wire::ReplyArea& area_;
  bool outlives_worker_;
  bool any_due_ = false;  // Some batch may have to be prepared again.
  std::vector<Task> after_renewing_;
};

}  // namespace gantry::worker

// The top of a worker process.
#pragma once

#include "server/worker/client_calls.h"
#include "server/worker/model_calls.h"

namespace gantry::worker {

// Owns the parts that serve one domain's clients on one device context, and passes each of the supervisor's
// requests to the part that it is for. The thread that makes it becomes the dispatch thread. It is never
// destroyed: the process ends under it.
class Worker {
 public:
  Worker(device::Device& device, SupervisorLink& link, metrics::WorkerStats& stats,
         const protocol::Assign& settings);

  // Runs the dispatch loop, on that CPU alone if one is given, until the device is lost or the supervisor has
  // gone.
  [[noreturn]] void run(std::optional<int> cpu);

 private:
  void handle(protocol::ToWorker request, Descriptors descriptors, CodeManager::CodeFacts code);
  void handle_memory(const protocol::ToWorker& request, Descriptors descriptors);
  void report_fault();
  void list_totals(std::uint64_t call) const;

  SupervisorLink& link_;
  Background background_;
  MatmulCache matmuls_;
  Switchboard board_;
  Shared shared_;
  CodeManager code_;
  KernelCache cache_;
  Dispatcher dispatcher_;
  Inspector inspector_;
  Segments segments_;
  ClientCalls clients_;
  ModelCalls models_;
};

}  // namespace gantry::worker

// Every figure that the daemon exports. The supervisor's thread and the workers write; any thread may read.
#pragma once

#include <memory>
#include <vector>

#include "common/descriptor.h"
#include "server/metrics/stats.h"

namespace gantry::metrics {

struct SupervisorStats {
  Count clients;
  Count variants;
  Count buffer_bytes;
  Count published_bytes;
  Count domains;
  Count worker_restarts;
  Count aborted_batches;
  Count compiles;
  Count compile_failures;
  Count disk_errors;
};

// Shared memory for one domain's workers. A later domain reuses it, so that totals never fall.
struct WorkerPage {
  Descriptor descriptor;
  Mapping mapping;

  WorkerStats& stats() const { return *mapping.as<WorkerStats>(); }
};

class Registry {
 public:
  static Result<std::unique_ptr<Registry>> create(std::size_t max_domains);

  SupervisorStats& supervisor() { return supervisor_; }
  const SupervisorStats& supervisor() const { return supervisor_; }
  const std::vector<WorkerPage>& pages() const { return pages_; }
  // The sum over all workers, past and present.
  std::unique_ptr<WorkerStats> total() const;
  std::uint64_t epoch() const;

 private:
  SupervisorStats supervisor_;
  std::vector<WorkerPage> pages_;
};

}  // namespace gantry::metrics

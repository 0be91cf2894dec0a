// One of the chain's launches alone, which shows the cost of the hop to the daemon.
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

Status run_single(const Bench& bench) {
  const Chain one{.launches = 1};
  std::vector entries{chain_through(bench.daemon, one, "single/shm")};
  if (bench.direct != nullptr) {
    entries.push_back(chain_in_process(*bench.direct, Launcher::kLoop, one, "single/driver"));
    entries.push_back(chain_as_graph(*bench.direct, one, "single/graph"));
  }
  GANTRY_TRY(bench.race(entries));
  if (bench.direct != nullptr) bench.report.add_ratio("single_vs_driver", "single/shm", "single/driver");
  return {};
}

}  // namespace gantry::bench

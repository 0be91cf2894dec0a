// The chain, with eight of its scalars changing each time.
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

Status run_patched(const Bench& bench) {
  const Chain chain{.changing = 8};
  std::vector entries{chain_through(bench.daemon, chain, "patched/shm")};
  if (bench.direct != nullptr) entries.push_back(chain_as_graph(*bench.direct, chain, "patched/graph"));
  GANTRY_TRY(bench.race(entries));
  if (bench.direct != nullptr) bench.report.add_ratio("patched_vs_graph", "patched/shm", "patched/graph");
  return {};
}

}  // namespace gantry::bench

// Batches that are never the same twice, through a daemon that replays and one that does not.
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

Status run_varying(const Bench& bench) {
  const auto plain = bench.start_daemon({"--no-replay"});
  GANTRY_TRY(plain);
  const Chain sizes{.resized = true};
  const Chain shapes{.step = Chain::Step::kSpecialized, .constants = 8, .shuffled = true};
  GANTRY_TRY(bench.finely().race({chain_through(bench.daemon, sizes, "sizes/shm"),
                                  chain_through(*plain, sizes, "sizes/no_replay"),
                                  chain_through(bench.daemon, shapes, "shapes/shm"),
                                  chain_through(*plain, shapes, "shapes/no_replay")}));
  bench.report.add_ratio("new_sizes_vs_direct", "sizes/shm", "sizes/no_replay");
  bench.report.add_ratio("new_shapes_vs_direct", "shapes/shm", "shapes/no_replay");
  return {};
}

}  // namespace gantry::bench

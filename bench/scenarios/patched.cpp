// The chain, with eight of its scalars changing each time. A worker's speed depends on where its thread and
// its memory happen to lie, so several daemons take a turn.
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

Status run_patched(const Bench& bench) {
  const Chain chain{.changing = 8};
  if (bench.direct == nullptr) return bench.race({chain_through(bench.daemon, chain, "patched/shm")});
  std::array<Contender, 2> contenders;
  GANTRY_TRY(move_into(contenders[1], chain_as_graph(*bench.direct, chain, "patched/graph")));
  std::vector<double> ratios;
  for (int turn = 0; turn < bench.daemon_turns(12); ++turn) {
    const auto daemon = bench.start_warm_daemon();
    GANTRY_TRY(daemon);
    GANTRY_TRY(move_into(contenders[0], chain_through(*daemon, chain, "patched/shm")));
    const auto timings = measure(contenders, bench.for_one_of_many_daemons());
    contenders[0] = {};
    GANTRY_TRY(timings);
    if (turn == 0) bench.report.add_timings(*timings);
    ratios.push_back(timings->front().median_us / timings->back().median_us);
  }
  bench.report.add_figure("patched_vs_graph", mean_and_interval(ratios), "patched/shm / patched/graph");
  return {};
}

}  // namespace gantry::bench

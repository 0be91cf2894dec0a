// The chain of 48 launches, the same each time.
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

Status run_chain(const Bench& bench) {
  const Chain chain;
  std::vector entries{chain_through(bench.daemon, chain, "chain/shm"),
                      chain_through(bench.grpc, chain, "chain/grpc")};
  if (bench.direct != nullptr) {
    entries.push_back(chain_through(bench.daemon, {.pdl = false}, "chain/shm/no_pdl"));
    entries.push_back(
        chain_through(bench.daemon, {.step = Chain::Step::kUnaware}, "chain/shm/inserted_wait"));
    for (const Launcher launcher : {Launcher::kLoop, Launcher::kPdlLoop}) {
      entries.push_back(
          chain_in_process(*bench.direct, launcher, chain, fmt::format("chain/{}", to_string(launcher))));
    }
    entries.push_back(chain_as_graph(*bench.direct, chain, "chain/graph"));
  }
  GANTRY_TRY(bench.race(entries));

  Report& report = bench.report;
  const double client_us = report["chain/shm"].issue_us;
  report.add_figure("client_ns_per_launch", 1000 * client_us / static_cast<double>(chain.launches),
                    "building and submitting chain/shm");
  if (bench.direct == nullptr) return {};
  report.add_ratio("chain_speedup", "chain/loop", "chain/shm");
  report.add_ratio("chain_speedup_over_pdl", "chain/pdl_loop", "chain/shm");
  report.add_ratio("chain_vs_graph", "chain/shm", "chain/graph");
  report.add_figure("client_vs_driver", client_us / report["chain/loop"].issue_us,
                    "chain/shm / chain/loop, to issue");
  return {};
}

}  // namespace gantry::bench

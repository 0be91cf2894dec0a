// What the worker spends on each launch when it does not replay, beside the driver's own cost.
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

Status run_dispatch(const Bench& bench) {
  const auto daemon = bench.start_daemon({"--no-replay"});
  GANTRY_TRY(daemon);
  const Chain plain{.pdl = false};
  const Chain one{.pdl = false, .step = Chain::Step::kSpecialized};
  const Chain eight{.pdl = false, .step = Chain::Step::kSpecialized, .constants = 8};
  std::vector entries{chain_through(*daemon, plain, "dispatch/shm"),
                      chain_through(*daemon, one, "dispatch/one/shm"),
                      chain_through(*daemon, eight, "dispatch/eight/shm")};
  if (bench.direct != nullptr) {
    entries.push_back(chain_in_process(*bench.direct, Launcher::kLoop, plain, "dispatch/driver"));
    entries.push_back(chain_in_process(*bench.direct, Launcher::kLoop, one, "dispatch/one/driver"));
    entries.push_back(chain_in_process(*bench.direct, Launcher::kLoop, eight, "dispatch/eight/driver"));
  }
  GANTRY_TRY(bench.finely().race(entries));

  Report& report = bench.report;
  report.add_figure("dispatch_ns_per_launch",
                    1000 * report["dispatch/shm"].launcher_us / static_cast<double>(plain.launches),
                    "the worker's time on dispatch/shm");
  report.add_launcher_ratio("alternating_vs_single", "dispatch/eight/shm", "dispatch/one/shm");
  if (bench.direct == nullptr) return {};
  report.add_launcher_ratio("driver_alternating_vs_single", "dispatch/eight/driver", "dispatch/one/driver");
  report.add_launcher_ratio("dispatch_vs_driver", "dispatch/shm", "dispatch/driver");
  return {};
}

}  // namespace gantry::bench

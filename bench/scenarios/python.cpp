// The chain through Triton, CuPy and PyTorch, where python3 has them.
#include "bench/peer.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

std::span<const EmbeddedFile> python_files();

Status run_python(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  GANTRY_TRY(bench.race({chain_through(bench.shm, {}, "python/gantry")}));
  Report& report = bench.report;
  // Triton reads its kernel's source from the file.
  const auto script = bench.daemon.folder() / python_files().front().name;
  GANTRY_TRY(write_file(script, python_files().front().text));
  const std::vector<std::string> launchers{"triton", "cupy", "torch"};
  std::vector<std::string> command{"python3", script};
  command.insert(command.end(), launchers.begin(), launchers.end());
  auto python = Peer::start(command);
  for (const std::string& launcher : launchers) {
    const auto timing = python.ok() ? python->hear_timing() : python.status();
    if (timing.status().code() == Code::kUnavailable) return timing.status();
    if (!timing.ok()) {
      report.add_gap(launcher, timing.status().message());
      continue;
    }
    report.add_timings({*timing});
    report.add_ratio("speedup_over_" + launcher, timing->name, "python/gantry");
    report.add_figure(launcher + "_ns_per_launch",
                      1000 * timing->issue_us / static_cast<double>(Chain().launches),
                      "in its caller's thread");
  }
  return {};
}

}  // namespace gantry::bench

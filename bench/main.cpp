// Times Gantry beside the same kernels launched in process. See docs/performance.md.
#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdio>
#include <string>

#include "bench/scenarios/scenarios.h"
#include "client/src/local_daemon.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

constexpr Schedule kGpuSchedule{.rounds = 5, .warm_up = 10ms, .block = 30ms};
constexpr Schedule kHostSchedule{.rounds = 2, .warm_up = 0ms, .block = 50ms};

Result<Report> run_scenarios(const detail::LocalDaemon& daemon) {
  auto shm = connect(daemon.options(Transport::kSharedMemory));
  GANTRY_TRY(shm);
  auto grpc = connect(daemon.options(Transport::kGrpc));
  GANTRY_TRY(grpc);
  const bool on_gpu = shm->device().kind == "cuda";
  const auto direct = on_gpu ? Direct::open(shm->device().target) : nullptr;
  GANTRY_TRY(direct);

  Report report(shm->device());
  const Bench bench{*shm, *grpc, direct->get(), on_gpu ? kGpuSchedule : kHostSchedule, report};
  for (const auto scenario : {run_chain, run_patched, run_single, run_forward, run_miss, run_recovery})
    GANTRY_TRY(scenario(bench));
  return report;
}

Status run(const std::string& device, bool json) {
  const auto daemon = detail::LocalDaemon::start(device);
  GANTRY_TRY(daemon);
  const auto report = run_scenarios(*daemon);
  if (!report.ok()) {
    return error(report.status().code(), "{}\nThe daemon's log:\n{}", report.status().message(),
                 daemon->log());
  }
  fmt::print("{}", json ? report->json() : report->table());
  return {};
}

}  // namespace
}  // namespace gantry::bench

int main(int argc, char** argv) try {
  bool json = false;
  std::string device = "auto";
  CLI::App app("Starts a daemon, and times it beside the same kernels launched in process.");
  app.add_flag("--json", json, "Prints one JSON object in place of the table");
  app.add_option("--device", device)->check(CLI::IsMember({"auto", "cuda", "host"}))->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  const gantry::Status status = gantry::bench::run(device, json);
  if (!status.ok()) fmt::print(stderr, "gantry-bench: {}\n", status.to_string());
  return status.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gantry-bench: %s\n", error.what());
  return 1;
}

// Times Gantry beside the same kernels launched in process. See docs/performance.md.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <map>
#include <string>

#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

constexpr Schedule kGpuSchedule{.rounds = 5, .warm_up = 10ms, .block = 30ms};
constexpr Schedule kHostSchedule{.rounds = 2, .warm_up = 0ms, .block = 50ms};
constexpr Schedule kQuickSchedule{.rounds = 1, .warm_up = 0ms, .block = 5ms};

struct Scenario {
  const char* name;
  Status (*run)(const Bench&);
};

// clang-format off
constexpr Scenario kScenarios[]{
    {"chain", run_chain},
    {"patched", run_patched},
    {"single", run_single},
    {"forward", run_forward},
    {"matmul", run_matmul},
    {"copy", run_copy},
    {"dispatch", run_dispatch},
    {"varying", run_varying},
    {"site", run_site},
    {"echo", run_echo},
    {"miss", run_miss},
    {"fallback", run_fallback},
    {"neighbours", run_neighbours},
    {"publish", run_publish},
    {"replica", run_replica},
    {"inspect", run_inspect},
    {"idle", run_idle},
    {"scale", run_scale},
    {"tick", run_tick},
    {"tick_graph", run_tick_with_graph},
    {"tick_model", run_tick_with_model},
    {"sparse", run_sparse},
    {"crowd", run_crowd},
    {"crowd_mps", run_crowd_under_mps},
    {"crowd_apart", run_crowd_apart},
    {"tenants", run_tenants},
    {"mixed", run_mixed},
    {"batcher", run_batcher},
    {"game", run_game},
    {"game_mps", run_game_under_mps},
    {"model", run_model},
    {"pooled", run_pooled},
    {"infer", run_infer},
    {"pooled_mps", run_pooled_under_mps},
    {"pooled_apart", run_pooled_apart},
    {"torch", run_torch},
    {"torch_mps", run_torch_under_mps},
    {"python", run_python},
    {"tuning", run_tuning},
    {"recovery", run_recovery},
};
// clang-format on

struct Options {
  bool json = false;
  bool quick = false;
  std::string device = "auto";
  std::vector<std::string> only;
  std::vector<std::string> role;
  TorchOptions torch;
};

// A scenario that fails does not stop the others.
Status run(const Options& options) {
  auto daemon = detail::LocalDaemon::start(options.device, {"--no-standby"});
  GANTRY_TRY(daemon);
  auto shm = connect(daemon->options(Transport::kSharedMemory));
  GANTRY_TRY(shm);
  auto grpc = connect(daemon->options(Transport::kGrpc));
  GANTRY_TRY(grpc);
  const bool on_gpu = shm->device().kind == "cuda";
  const auto direct = on_gpu ? Direct::open(shm->device().target) : nullptr;
  GANTRY_TRY(direct);

  Report report(shm->device());
  const Schedule& full = on_gpu ? kGpuSchedule : kHostSchedule;
  // Beside JSON, the table shows the progress.
  std::FILE* table = options.json ? stderr : stdout;
  const Bench bench{*shm,         *grpc,   direct->get(), options.quick ? kQuickSchedule : full,
                    report,       *daemon, options.quick, table,
                    options.torch};
  fmt::print(table, "{}", report.heading());
  std::string failures;
  for (const auto& [name, run_scenario] : kScenarios) {
    if (!options.only.empty() && std::ranges::count(options.only, name) == 0) continue;
    fmt::print(table, "\n-- {}\n", name);
    bench.show_news();
    const TimePoint start = Clock::now();
    const Status status = run_scenario(bench);
    if (!status.ok()) {
      report.add_gap(name, status.to_string());
      failures += fmt::format("{}: {}\n", name, status.to_string());
    }
    const std::chrono::duration<double> took = Clock::now() - start;
    fmt::print(table, "{}({:.1f} s)\n", report.news(), took.count());
    std::fflush(table);
  }
  if (options.json) fmt::print("{}", report.json());
  if (failures.empty()) return {};
  return error(Code::kAborted, "scenarios failed\n{}The daemon's log:\n{}", failures, daemon->log());
}

Status play(RoleArguments words) {
  const std::map<std::string, Status (*)(RoleArguments)> roles{{"tenant", play_tenant},
                                                               {"game-server", play_game_server},
                                                               {"echo-server", play_echo_server},
                                                               {"echo-client", play_echo_client}};
  const auto role = roles.find(words.front());
  if (role == roles.end() || words.size() < 4) return invalid("--role is for this program's own use");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return role->second(words.subspan(1));
}

// Hundreds of clients need more than the usual soft limit.
void allow_all_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace
}  // namespace gantry::bench

int main(int argc, char** argv) try {
  using namespace gantry::bench;
  Options options;
  std::vector<std::string> names;
  for (const Scenario& scenario : kScenarios) names.emplace_back(scenario.name);
  CLI::App app("Starts a daemon, and times it beside the same kernels launched in process.");
  app.set_version_flag("--version", "gantry-bench " GANTRY_VERSION);
  app.footer(
      "Example:\n  gantry-bench --only chain,forward --json\n\n"
      "Exit status: 0 if every scenario ran, 1 after an error, 2 for a wrong command line.");
  app.add_flag("--json", options.json, "Prints one JSON object, and the table on standard error");
  app.add_option("--device", options.device)
      ->check(CLI::IsMember({"auto", "cuda", "host"}))
      ->capture_default_str();
  app.add_option("--only", options.only, "Runs only these scenarios")
      ->delimiter(',')
      ->check(CLI::IsMember(names));
  app.add_flag("--quick", options.quick, "Shows that the scenarios work, with too few samples to trust");
  app.add_option("--networks", options.torch.networks, "Measures only these PyTorch networks")
      ->delimiter(',')
      ->check(CLI::IsMember(TorchOptions().networks));
  app.add_option("--exports", options.torch.folder,
                 "Keeps the exported PyTorch networks there, and uses those that it finds")
      ->check(CLI::ExistingDirectory);
  app.add_option("--role", options.role)->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  allow_all_descriptors();
  const gantry::Status status = options.role.empty() ? run(options) : play(options.role);
  if (!status.ok()) fmt::print(stderr, "gantry-bench: {}\n", status.to_string());
  return status.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gantry-bench: %s\n", error.what());
  return 1;
}

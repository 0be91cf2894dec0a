// What the daemon costs while nobody launches, and what the first launch after that costs.
#include <thread>

#include "bench/proc/proc.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

constexpr std::size_t kIdleClients = 64;

Status time_idleness(const Bench& bench) {
  using namespace std::chrono_literals;
  // With its standby, as it is usually run.
  auto daemon = detail::LocalDaemon::start(bench.shm.device().kind);
  GANTRY_TRY(daemon);
  std::vector<Contender> clients;
  while (clients.size() < kIdleClients) {
    const Transport transport = clients.size() % 2 == 0 ? Transport::kSharedMemory : Transport::kGrpc;
    const auto client = chain_through(daemon->options(transport), {.launches = 1}, "idle");
    GANTRY_TRY(client);
    GANTRY_TRY(client->issue(0));
    GANTRY_TRY(client->wait());
    clients.push_back(*client);
  }
  GANTRY_TRY(await_standby(*daemon));
  // What follows the clients' arrival and the standby's start is not idleness.
  std::this_thread::sleep_for(bench.span(1500ms));

  const std::vector<pid_t> family = proc::family_of(daemon->process().pid());
  const proc::CpuMeter supervisor({daemon->process().pid()});
  // The daemon has timers of one second, so a window of that length holds the same work each time.
  std::vector<double> percents(5);
  for (double& percent : percents) {
    const proc::CpuMeter meter(family);
    std::this_thread::sleep_for(bench.span(1s));
    percent = 100 * meter.cpus();
  }
  bench.report.add_figure(
      "idle_cpu_percent", mean_and_interval(percents),
      fmt::format("of one CPU, by {} processes with {} idle clients; the supervisor: {:.3f}", family.size(),
                  kIdleClients, 100 * supervisor.cpus()));
  return {};
}

Status time_waking(Bench bench) {
  using namespace std::chrono_literals;
  bench.schedule = {
      .rounds = bench.quick ? 1 : 3, .warm_up = 3ms, .block = bench.quick ? 0ms : 140ms, .pause = 20ms};
  std::vector entries{chain_through(bench.shm, {}, "after_idle/shm")};
  if (bench.direct != nullptr) {
    entries.push_back(chain_in_process(*bench.direct, Launcher::kLoop, {}, "after_idle/loop"));
    entries.push_back(chain_as_graph(*bench.direct, {}, "after_idle/graph"));
  }
  GANTRY_TRY(bench.race(entries));
  bench.report.add_figure("after_idle_us", bench.report["after_idle/shm"].median_us,
                          "the chain, after 20 ms of idleness");
  return {};
}

}  // namespace

Status run_idle(const Bench& bench) {
  GANTRY_TRY(time_idleness(bench));
  return time_waking(bench);
}

}  // namespace gantry::bench

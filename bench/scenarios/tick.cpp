// One process that sleeps until each tick of a game at 60 Hz, and then makes one call.
#include "bench/calls/served_model.h"
#include "bench/scenarios/parts.h"
#include "bench/tenants/chain_tenants.h"

namespace gantry::bench {
namespace {

// The first twenty ticks are not counted, and the next hundred are. The count starts and ends between ticks.
Traffic ticking(const Bench& bench) {
  constexpr int kRate = 60;
  constexpr Duration kTick = Duration(std::chrono::seconds(1)) / kRate;
  return {.arrivals = Arrivals::kTicks,
          .rate = kRate,
          .warm_up = kTick * 39 / 2,
          .length = bench.span(100 * kTick)};
}

}  // namespace

Status run_tick(const Bench& bench) {
  GANTRY_TRY(chain_clients(bench).report("tick/shm", ticking(bench)));
  return chain_clients(bench, "grpc").report("tick/grpc", ticking(bench));
}

Status run_tick_with_graph(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  GANTRY_TRY(chain_graphs(bench).report("tick/graph", ticking(bench), kBusyWaits));
  GANTRY_TRY(chain_loops(bench).report("tick/loop", ticking(bench), kBusyWaits));
  if (bench.report.has("tick/shm")) bench.report.add_ratio("tick_vs_graph", "tick/shm", "tick/graph");
  return {};
}

Status run_tick_with_model(const Bench& bench) {
  const auto served = ServedModel::start(bench);
  GANTRY_TRY(served);
  detail::LocalDaemon& daemon = (*served)->daemon();
  const std::string& questions = (*served)->questions();
  const auto tick = [&](const std::string& name, const std::vector<std::string>& arguments, pid_t server) {
    return Tenants(bench, Peer::in_role("tenant", arguments), server).report(name, ticking(bench));
  };
  Parts parts(bench);
  parts.ended(
      "tick/model/shm",
      tick("tick/model/shm", {"model", "shm", daemon.options().runtime_dir, questions, ServedModel::kName},
           daemon.process().pid()));
  if (bench.direct == nullptr) return parts.outcome();
  parts.ended("tick/model/graph",
              tick("tick/model/graph",
                   {"model", "apart", bench.shm.device().target, bench.daemon.folder(), questions}, 0));
  GANTRY_TRY(parts.outcome());
  bench.report.add_ratio("tick_model_vs_graph", "tick/model/shm", "tick/model/graph");
  return {};
}

}  // namespace gantry::bench

// One process that sleeps until each tick of a game at 60 Hz, and then makes one call.
#include "bench/calls/served_model.h"
#include "bench/scenarios/parts.h"
#include "bench/tenants/tenants.h"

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
  GANTRY_TRY(Tenants::chain_clients(bench).report("tick/shm", ticking(bench)));
  return Tenants::chain_clients(bench, "grpc").report("tick/grpc", ticking(bench));
}

Status run_tick_with_graph(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  GANTRY_TRY(Tenants::baselines(bench, "chain").report("tick/graph", ticking(bench), kBusyWaits));
  GANTRY_TRY(Tenants::baselines(bench, "loop").report("tick/loop", ticking(bench), kBusyWaits));
  if (bench.report.has("tick/shm")) bench.report.add_ratio("tick_vs_graph", "tick/shm", "tick/graph");
  return {};
}

Status run_tick_with_model(const Bench& bench) {
  const auto served = ServedModel::start(bench);
  GANTRY_TRY(served);
  Parts parts(bench);
  parts.ended("tick/model/shm", (*served)->callers().report("tick/model/shm", ticking(bench)));
  if (bench.direct == nullptr) return parts.outcome();
  Tenants graph = Tenants::baselines(bench, "model", nullptr, (*served)->questions());
  parts.ended("tick/model/graph",
              graph.report("tick/model/graph", ticking(bench), kBusyCallerWays.first<2>()));
  GANTRY_TRY(parts.outcome());
  bench.report.add_ratio("tick_model_vs_graph", "tick/model/shm", "tick/model/graph");
  return {};
}

}  // namespace gantry::bench

// The example's forward pass: each rung by itself, and then hopping over the ladder.
#include <cmath>

#include "bench/scenarios/forward_plain.h"
#include "bench/scenarios/forward_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

Status run_hopping(Bench bench, const example::Network& network, const example::Memory& memory,
                   example::Checker& checker, std::span<const PassWay> ways) {
  const Passes passes{"hopping", network.ladder(), checker};
  // The top rung takes most of each lap.
  bench.schedule.block *= 4;
  GANTRY_TRY(bench.race({forward_through(bench.shm, network, passes, "shm"),
                         forward_in_process(*bench.direct, Launcher::kGraph, memory, passes, ways)}));

  // A ratio of total times would hide the low rungs, where the daemon's cost shows.
  double product = 1;
  for (const example::Rung& rung : passes.rungs) {
    product *=
        bench.report[passes.name(rung, "shm")].median_us / bench.report[passes.name(rung, "graph")].median_us;
  }
  bench.report.add_figure("forward_vs_graph", std::pow(product, 1 / static_cast<double>(passes.rungs.size())),
                          "hopping/N/shm / hopping/N/graph, geometric mean");
  return {};
}

}  // namespace

Status run_forward(const Bench& bench) {
  const auto ladder = bench.direct != nullptr ? std::span(example::kLadder) : example::ladder_for(1);
  const auto weights = example::Weights::seeded(1);
  example::Checker checker(weights, 1, ladder.back().positions);
  const auto over_shm = example::Network::load(bench.shm, weights, ladder);
  GANTRY_TRY(over_shm);
  const auto over_grpc = example::Network::load(bench.grpc, weights, ladder);
  GANTRY_TRY(over_grpc);
  const auto memory = bench.direct != nullptr
                          ? allocate_network(*bench.direct, weights, ladder.back().positions)
                          : example::Memory();
  GANTRY_TRY(memory);

  const auto no_pdl = PlainPasses::build(bench.shm, *over_shm, PlainPasses::Without::kPdl);
  GANTRY_TRY(no_pdl);
  const auto no_hints =
      bench.quick ? PlainPasses() : PlainPasses::build(bench.shm, *over_shm, PlainPasses::Without::kHints);
  GANTRY_TRY(no_hints);

  std::vector<PassWay> ways;
  Bench each = bench;
  each.schedule.rounds = std::min(bench.schedule.rounds, 3);
  for (const example::Rung& rung : over_shm->ladder()) {
    const Passes passes{"forward", {&rung, 1}, checker};
    std::vector<Result<Contender>> entries{
        forward_through(bench.shm, *over_shm, passes, "shm"),
        forward_through(bench.grpc, *over_grpc, passes, "grpc"),
        forward_through(bench.shm, *over_shm, passes, "no_pdl", no_pdl->batches)};
    if (!bench.quick)
      entries.emplace_back(forward_through(bench.shm, *over_shm, passes, "no_hints", no_hints->batches));
    if (bench.direct != nullptr) {
      for (const Launcher launcher : {Launcher::kLoop, Launcher::kPdlLoop}) {
        entries.push_back(forward_in_process(*bench.direct, launcher, *memory, passes));
      }
      GANTRY_TRY(move_into(ways.emplace_back(), fastest_graph_way(*bench.direct, *memory, passes)));
      entries.push_back(
          forward_in_process(*bench.direct, Launcher::kGraph, *memory, passes, {&ways.back(), 1}));
    }
    GANTRY_TRY(each.race(entries));
    if (bench.direct == nullptr) continue;
    bench.report.add_ratio(fmt::format("forward_speedup_{}", rung.positions), passes.name(rung, "loop"),
                           passes.name(rung, "shm"));
  }
  return bench.direct != nullptr ? run_hopping(bench, *over_shm, *memory, checker, ways) : Status();
}

}  // namespace gantry::bench

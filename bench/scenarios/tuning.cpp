// How good the tuner's choice of the example's tiles is, and how long it takes. The best tile comes from a
// measurement that shares no code with the tuner: every candidate, in turn, in the caller's own domain.
#include "bench/scenarios/forward_work.h"
#include "bench/scenarios/scenarios.h"
#include "client/examples/tiles.h"

namespace gantry::bench {
namespace {

struct TimedTuning {
  example::TunedRung tuned;
  double seconds = 0;
};

Result<TimedTuning> time_tuning(Client& client, const example::Weights& weights, const example::Rung& rung,
                                const std::filesystem::path& store) {
  const TimePoint start = Clock::now();
  auto tuned = example::tune_rung(client, weights, rung, example::candidate_tiles(client.device()),
                                  example::PassUse::kAlone, {.store_dir = store});
  GANTRY_TRY(tuned);
  for (std::size_t i = 0; i < tuned->rungs.size(); ++i)
    GANTRY_TRY(within(example::as_source(tuned->rungs[i]), tuned->tuning.candidates[i].status));
  return TimedTuning{std::move(*tuned), std::chrono::duration<double>(Clock::now() - start).count()};
}

// Gives one timing for each of the rungs, which have one size. Each is checked against the reference.
Result<std::vector<Timing>> measure_exhaustively(Client& client, const example::Weights& weights,
                                                 std::span<const example::Rung> rungs,
                                                 example::Checker& checker, const Schedule& schedule) {
  const auto network = example::Network::load(client, weights, rungs.first(1));
  GANTRY_TRY(network);
  const Passes passes{"tuning", rungs.first(1), checker};
  std::vector<Batch> batches(rungs.size());
  std::vector<Contender> contenders;
  for (std::size_t i = 0; i < rungs.size(); ++i) {
    example::add_forward_pass(batches[i], network->kernels(), network->memory(), rungs[i]);
    GANTRY_TRY(client.prepare(batches[i]).wait());
    contenders.push_back(forward_through(client, *network, passes, "tile", {&batches[i], 1}));
  }
  return measure(contenders, schedule);
}

// Adds one size's figures, and gives its tuned_vs_best.
double report_size(Report& report, const example::TunedRung& tuned, const std::vector<Timing>& timings) {
  const std::size_t size = tuned.best().positions;
  const auto best = std::ranges::min_element(timings, {}, &Timing::median_us);
  const double chosen = timings[tuned.tuning.best].median_us;
  report.add_figure(fmt::format("tuned_vs_best_{}", size), chosen / best->median_us,
                    fmt::format("the chosen {} over the best of {}, {}, which takes {:.1f} us",
                                example::as_source(tuned.best()), timings.size(),
                                example::as_source(tuned.rungs[best - timings.begin()]), best->median_us));
  report.add_figure(fmt::format("tuning_gain_{}", size), timings.front().median_us / chosen,
                    fmt::format("a pass with the ladder's {}, {:.1f} us, over one with the chosen tile",
                                example::as_source(tuned.rungs.front()), timings.front().median_us));
  return chosen / best->median_us;
}

}  // namespace

Status run_tuning(const Bench& bench) {
  using namespace std::chrono_literals;
  const bool in_full = bench.direct != nullptr && !bench.quick;
  const auto ladder = in_full ? std::span(example::kLadder) : example::ladder_for(1);
  const Schedule schedule = in_full ? Schedule{.rounds = 8, .warm_up = 1ms, .block = 4ms} : bench.schedule;
  const auto daemon = bench.start_daemon();  // It has compiled nothing yet.
  GANTRY_TRY(daemon);
  const auto weights = example::Weights::seeded(1);
  example::Checker checker(weights, 1, ladder.back().positions);

  double worst = 0;
  double cold_seconds = 0;
  double stored_seconds = 0;
  for (const example::Rung& rung : ladder) {
    auto client = connect(daemon->options());
    GANTRY_TRY(client);
    const auto cold = time_tuning(*client, weights, rung, daemon->folder() / "tuning");
    GANTRY_TRY(cold);
    const auto stored = time_tuning(*client, weights, rung, daemon->folder() / "tuning");
    GANTRY_TRY(stored);
    if (!stored->tuned.tuning.from_store) return error(Code::kInternal, "the second tuning measured again");
    const auto timings = measure_exhaustively(*client, weights, cold->tuned.rungs, checker, schedule);
    GANTRY_TRY(timings);
    worst = std::max(worst, report_size(bench.report, cold->tuned, *timings));
    bench.report.add_figure(fmt::format("tuning_{}_seconds", rung.positions), cold->seconds,
                            "to tune this size, after the smaller ones have compiled their variants");
    bench.show_news();
    cold_seconds += cold->seconds;
    stored_seconds += stored->seconds;
  }
  bench.report.add_figure("tuned_vs_best", worst, "the highest of the sizes' ratios; the goal is 1.03");
  bench.report.add_figure("tuning_seconds", cold_seconds, "to tune every size with empty caches");
  bench.report.add_figure("tuning_stored_seconds", stored_seconds,
                          "to load the network and take every size's result from the store");
  return {};
}

}  // namespace gantry::bench

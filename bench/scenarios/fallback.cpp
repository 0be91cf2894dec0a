// A client that falls back while 20 new variants of its kernel compile and load, and a bystander.
#include <thread>

#include "bench/paced.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"
#include "client/src/internals.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

// Gives the slower client's slowest chain.
Result<double> pace_both(const Bench& bench, const std::string& name, const Result<Contender>& client,
                         const Result<Contender>& bystander, const std::function<Status()>& meanwhile) {
  GANTRY_TRY(client);
  GANTRY_TRY(bystander);
  GANTRY_TRY(warm_up(*bystander));
  Paced first(*client, bench.period());
  Paced second(*bystander, bench.period());
  GANTRY_TRY(meanwhile());
  const auto own = first.finish(name + "/fallback");
  GANTRY_TRY(own);
  const auto other = second.finish(name + "/bystander");
  GANTRY_TRY(other);
  bench.report.add_timings({*own, *other});
  return std::max(own->max_us, other->max_us);
}

Status await_variants(const ConnectOptions& options, std::uint64_t variants) {
  for (const TimePoint end = Clock::now() + 2min; Clock::now() < end; std::this_thread::sleep_for(100ms)) {
    const auto status = detail::get_status(options);
    GANTRY_TRY(status);
    const auto& fallbacks = status->resolutions(static_cast<int>(Resolution::kFallback));
    if (status->compiles() < variants || status->variants() < variants) continue;
    if (fallbacks.count() == 0) return {Code::kInternal, "no launch fell back"};
    std::this_thread::sleep_for(200ms);
    return {};
  }
  return {Code::kDeadlineExceeded, "the new variants did not all load"};
}

}  // namespace

Status run_fallback(const Bench& bench) {
  const auto daemon = bench.start_daemon();
  GANTRY_TRY(daemon);
  ConnectOptions falls_back = daemon->options();
  falls_back.on_miss = OnMiss::kFallback;
  const auto bystander = chain_through(daemon->options(), {}, "bystander");
  const Chain missing{.step = Chain::Step::kSpecialized,
                      .runs_per_hint_pair = std::max<std::size_t>(bench.span(50ms) / bench.period(), 1)};

  const TimePoint start = Clock::now();
  const auto slowest = pace_both(bench, "missing", chain_through(falls_back, missing, "missing"), bystander,
                                 [&] { return await_variants(daemon->options(), 1 + Chain::kHintPairs); });
  GANTRY_TRY(slowest);
  const Duration length = Clock::now() - start;
  const auto calm =
      pace_both(bench, "calm", chain_through(falls_back, {.step = Chain::Step::kSpecialized}, "calm"),
                bystander, [&] { return std::this_thread::sleep_for(bench.span(length)), Status(); });
  GANTRY_TRY(calm);
  bench.report.add_figure("miss_max_us", *slowest, "the slowest of missing/fallback and missing/bystander");
  bench.report.add_figure("no_miss_max_us", *calm, "the same for as long with no misses");
  return {};
}

}  // namespace gantry::bench

// What the worker spends on each launch when it does not replay, beside the driver's own cost.
//
// The goals are about differences of one per cent. The machine's speed drifts by more than that, so each
// block is compared with the block next to it. A worker's speed also depends on where its thread and its
// memory happen to lie, so several daemons take a turn, and the intervals are over those.
#include <map>

#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

constexpr Chain kPlainChain{.pdl = false};
constexpr Chain kOneVariant{.pdl = false, .step = Chain::Step::kSpecialized};
constexpr Chain kEightVariants{.pdl = false, .step = Chain::Step::kSpecialized, .constants = 8};

struct LauncherRatio {
  const char* key;
  const char* timing;
  const char* over;
};

constexpr std::array<LauncherRatio, 3> kLauncherRatios{{
    {"alternating_vs_single", "dispatch/eight/shm", "dispatch/one/shm"},
    {"driver_alternating_vs_single", "dispatch/eight/driver", "dispatch/one/driver"},
    {"dispatch_vs_driver", "dispatch/shm", "dispatch/driver"},
}};

Result<std::vector<Contender>> driver_contenders(const Bench& bench) {
  std::vector<Contender> contenders;
  if (bench.direct == nullptr) return contenders;
  for (const auto& [chain, name] : {std::pair(kPlainChain, "dispatch/driver"),
                                    {kOneVariant, "dispatch/one/driver"},
                                    {kEightVariants, "dispatch/eight/driver"}}) {
    GANTRY_TRY(
        move_into(contenders.emplace_back(), chain_in_process(*bench.direct, Launcher::kLoop, chain, name)));
  }
  return contenders;
}

// One client runs all three chains, so that they have the same stream. The contenders of each ratio are
// neighbours, in the other order if `reversed`.
Result<std::vector<Timing>> race_new_daemon(const Bench& bench, const std::vector<Contender>& drivers,
                                            bool reversed) {
  const auto daemon = bench.start_warm_daemon({"--no-replay"});
  GANTRY_TRY(daemon);
  auto client = connect(daemon->options());
  GANTRY_TRY(client);
  std::vector<Contender> contenders;
  for (const auto& [chain, name] : {std::pair(kEightVariants, "dispatch/eight/shm"),
                                    {kOneVariant, "dispatch/one/shm"},
                                    {kPlainChain, "dispatch/shm"}}) {
    GANTRY_TRY(move_into(contenders.emplace_back(), chain_through(*client, chain, name)));
    contenders.back().worker_seconds = worker_clock(*daemon);
  }
  contenders.insert(contenders.end(), drivers.begin(), drivers.end());
  if (reversed) std::ranges::reverse(contenders);
  return measure(contenders, bench.for_one_of_many_daemons());
}

}  // namespace

Status run_dispatch(const Bench& bench) {
  const auto drivers = driver_contenders(bench);
  GANTRY_TRY(drivers);
  std::vector<double> nanoseconds;
  std::map<std::string, std::vector<double>> ratios;
  for (int turn = 0; turn < bench.daemon_turns(16); ++turn) {
    const auto timings = race_new_daemon(bench, *drivers, turn % 2 == 1);
    GANTRY_TRY(timings);
    if (turn == 0) bench.report.add_timings(*timings);
    const auto find = [&](std::string_view name) { return std::ranges::find(*timings, name, &Timing::name); };
    nanoseconds.push_back(1000 * find("dispatch/shm")->launcher_us /
                          static_cast<double>(kPlainChain.launches));
    for (const auto& [key, timing, over] : kLauncherRatios) {
      if (find(over) != timings->end())
        ratios[key].push_back(paired_launcher_ratio(*find(timing), *find(over)));
    }
  }

  bench.report.add_figure("dispatch_ns_per_launch", mean_and_interval(nanoseconds),
                          "the worker's time on dispatch/shm");
  for (const auto& [key, timing, over] : kLauncherRatios) {
    if (!ratios.contains(key)) continue;
    bench.report.add_figure(key, mean_and_interval(ratios[key]),
                            fmt::format("{} / {}, in the thread that launches", timing, over));
  }
  return {};
}

}  // namespace gantry::bench

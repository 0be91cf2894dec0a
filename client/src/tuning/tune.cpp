// The stages of tuning, in order: looking in the store, compiling, checking, racing, and storing.
#include "gantry/tune.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/tuning/race.h"
#include "client/src/tuning/store.h"

namespace gantry {
namespace tuning {
namespace {

// This many candidates compile ahead of the one that is waited for. It is enough to keep the daemon's
// compilers busy.
constexpr std::size_t kCompiledAhead = 128;
constexpr std::chrono::milliseconds kLongestWait = std::chrono::hours(24);

// Checks the options, and gives them with the time limit that holds.
Result<TuneOptions> settle_options(const Client& client, TuneOptions options) {
  if (const double tolerance = options.tolerance.value_or(0); !std::isfinite(tolerance) || tolerance < 0)
    return invalid("the tolerance is {}, and must be a finite number that is not negative", tolerance);
  if (options.time_limit.count() <= 0) return invalid("the time limit must be at least 1 ms");
  const std::chrono::milliseconds own = detail::Access::state(client)->options().batch_time_limit;
  options.time_limit = std::min({options.time_limit, kLongestWait, own.count() > 0 ? own : kLongestWait});
  options.patience = std::clamp(options.patience, {}, kLongestWait);
  return options;
}

Status require_survivor(const Tuning& tuning) {
  if (std::ranges::any_of(tuning.candidates, &Status::ok, &TunedCandidate::status)) return {};
  return within("no candidate runs, and the first gives", tuning.candidates.front().status);
}

Status compile_candidates(Testbed& testbed, const TuneOptions& options, Tuning& tuning) {
  const std::size_t count = tuning.candidates.size();
  const auto prepare = [&](std::size_t i) {
    const auto trial = testbed.prepare(i);
    if (trial.ok()) tuning.candidates[i].status = trial->status;
    return trial.status();
  };
  std::vector<std::size_t> crowded_out;
  for (std::size_t i = 0, started = 0; i < count; ++i) {
    for (; started < std::min(count, i + kCompiledAhead); ++started) testbed.start_compiling(started);
    GANTRY_TRY(report_progress(options, {TuneProgress::Stage::kCompiling, i, count}));
    if (!tuning.candidates[i].status.ok()) continue;
    GANTRY_TRY(prepare(i));
    if (tuning.candidates[i].status.code() == Code::kResourceExhausted) crowded_out.push_back(i);
  }
  // Other candidates may have filled the daemon's limit on waiting compiles, so these get a second try alone.
  for (const std::size_t i : crowded_out) GANTRY_TRY(prepare(i));
  return report_progress(options, {TuneProgress::Stage::kCompiling, count, count});
}

Status check_candidates(Testbed& testbed, const TuneOptions& options, Tuning& tuning) {
  const std::size_t count = tuning.candidates.size();
  for (std::size_t i = 0; i < count; ++i) {
    GANTRY_TRY(report_progress(options, {TuneProgress::Stage::kChecking, i, count}));
    if (!tuning.candidates[i].status.ok()) continue;
    const auto trial = testbed.check(i);
    GANTRY_TRY(trial);
    tuning.candidates[i].status = trial->status;
  }
  GANTRY_TRY(require_survivor(tuning));
  if (const auto first = std::ranges::find_if(tuning.candidates, &Status::ok, &TunedCandidate::status);
      first != tuning.candidates.begin()) {
    tuning.warnings.push_back(
        fmt::format("The first candidate does not run, so the others were compared with candidate {}.",
                    first - tuning.candidates.begin()));
  }
  return report_progress(options, {TuneProgress::Stage::kChecking, count, count});
}

// Keeps the result, or else says in a warning why it is not kept. The store's key does not have what the
// buffers hold, so a result that they could not verify would outlast better inputs.
void keep(const StoredTuning& stored, bool verified, Tuning& tuning) {
  if (!verified) {
    tuning.warnings.emplace_back(
        "The first candidate left the outputs as they were, so one that does nothing would pass too, and the "
        "result is not stored. Give the inputs real values, and clear the outputs.");
  }
  if (tuning.disturbed) {
    tuning.warnings.emplace_back(
        "Other clients kept the device busy, so the times are estimates and the result is not stored.");
  }
  if (!verified || tuning.disturbed) return;
  if (const Status saved = stored.save(tuning); !saved.ok())
    tuning.warnings.push_back(fmt::format("The result is not stored: {}.", saved.message()));
}

Result<Tuning> measure(Client& client, const Workload& workload, const TuneOptions& options,
                       const StoredTuning& stored) {
  Tuning tuning;
  for (const Result<std::string>& candidate : workload.candidates)
    tuning.candidates.push_back({.status = candidate.status()});
  GANTRY_TRY(require_survivor(tuning));
  Testbed testbed(workload, options);
  GANTRY_TRY(testbed.open(client));
  GANTRY_TRY(compile_candidates(testbed, options, tuning));
  GANTRY_TRY(check_candidates(testbed, options, tuning));
  GANTRY_TRY(Race(testbed, options, tuning).run());
  GANTRY_TRY(require_survivor(tuning));
  keep(stored, testbed.outputs_changed(), tuning);
  return tuning;
}

}  // namespace
}  // namespace tuning

std::string_view to_string(TuneProgress::Stage stage) {
  constexpr std::array<std::string_view, 4> kNames{"compiling", "checking", "timing", "finals"};
  return kNames[static_cast<std::size_t>(stage)];
}

Result<Tuning> tune(Client& client, std::span<const Batch> candidates, const TuneOptions& options) {
  if (detail::Access::state(client)->inherited()) return detail::belongs_to_parent();
  if (candidates.empty()) return invalid("there are no candidates to tune");
  const auto settled = tuning::settle_options(client, options);
  GANTRY_TRY(settled);
  const auto workload = tuning::Workload::describe(client, candidates, options.outputs);
  GANTRY_TRY(workload);
  const tuning::StoredTuning stored(options.store_dir, workload->key(client.device(), *settled));
  if (auto earlier = options.remeasure ? std::nullopt : stored.load(candidates.size()))
    return std::move(*earlier);
  return tuning::measure(client, *workload, *settled, stored);
}

}  // namespace gantry

#include "client/src/tuning/race.h"

#include <algorithm>
#include <array>

#include "common/errors.h"

namespace gantry::tuning {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// After each heat, a candidate stays if its best turn took at most this many times the best of all.
constexpr std::array kHeatMargins{3.0, 1.3, 1.1};
constexpr std::size_t kMostFinalists = 8;
// The finals have the most rounds, unless the fewest have already taken the time.
constexpr std::size_t kFewestRounds = 3;
constexpr std::size_t kMostRounds = 15;
constexpr Duration kFinalsTime = std::chrono::seconds(2);

// A turn has this many runs and lasts this long. One run is enough if it takes kLongTurn.
constexpr std::size_t kTurnRuns = 3;
constexpr Duration kTurnTime = milliseconds(2);
constexpr Duration kLongTurn = milliseconds(20);
// A window halves after a disturbance, and so comes to fit between another client's batches.
constexpr Duration kShortestWindow = microseconds(30);
// Beyond the options' patience, disturbed windows may take this many times as long as the clean ones have.
constexpr int kWasteForClean = 4;

}  // namespace

Status report_progress(const TuneOptions& options, const TuneProgress& progress) {
  if (!options.progress || options.progress(progress)) return {};
  return {Code::kCancelled, "the progress function has stopped the tuning"};
}

Race::Race(Testbed& testbed, const TuneOptions& options, Tuning& tuning)
    : testbed_(testbed),
      options_(options),
      tuning_(tuning),
      turns_(tuning.candidates.size()),
      window_(kTurnTime) {
  for (std::size_t i = 0; i < tuning.candidates.size(); ++i) {
    if (tuning.candidates[i].status.ok()) field_.push_back(i);
  }
}

Status Race::run() {
  GANTRY_TRY(testbed_.start_timing());
  GANTRY_TRY(run_heats());
  GANTRY_TRY(run_finals());
  for (std::size_t i = 0; i < turns_.size(); ++i) {
    if (tuning_.candidates[i].status.ok()) tuning_.candidates[i].time = typical(turns_[i]);
  }
  // A candidate that left in the heats wins only if every finalist has failed.
  const auto best = std::ranges::min_element(tuning_.candidates, {}, [](const TunedCandidate& candidate) {
    return std::tuple(!candidate.status.ok(), !candidate.finalist, candidate.time);
  });
  tuning_.best = best - tuning_.candidates.begin();
  return {};
}

Status Race::run_heats() {
  const std::size_t entered = field_.size();
  const std::size_t steps = kHeatMargins.size() * entered;
  const auto best_turn = [this](std::size_t candidate) { return std::ranges::min(turns_[candidate]); };
  for (std::size_t heat = 0; heat < kHeatMargins.size(); ++heat) {
    for (std::size_t done = heat * entered; const std::size_t candidate : std::vector(field_)) {
      GANTRY_TRY(report_progress(options_, {TuneProgress::Stage::kTiming, done++, steps}));
      GANTRY_TRY(take_turn(candidate));
    }
    std::ranges::sort(field_, {}, best_turn);
    const auto is_out = [&](std::size_t candidate) {
      const auto slower_by = [&](double margin) {
        return best_turn(candidate) > margin * best_turn(field_.front());
      };
      // The runner-up stays for the finals, unless two turns have shown it to be far behind.
      return field_.size() > 2 ? slower_by(kHeatMargins[heat]) : heat > 0 && slower_by(kHeatMargins[0]);
    };
    while (field_.size() > 1 && is_out(field_.back())) field_.pop_back();
  }
  field_.resize(std::min(field_.size(), kMostFinalists));
  return report_progress(options_, {TuneProgress::Stage::kTiming, steps, steps});
}

// The heats' times are discarded, because they have favoured the finalists that were lucky in them.
Status Race::run_finals() {
  for (const std::size_t candidate : field_) {
    turns_[candidate].clear();
    tuning_.candidates[candidate].finalist = true;
  }
  const TimePoint end = Clock::now() + kFinalsTime;
  for (std::size_t round = 0; round < kMostRounds && (round < kFewestRounds || Clock::now() < end); ++round) {
    for (const std::size_t candidate : std::vector(field_)) {
      GANTRY_TRY(report_progress(options_, {TuneProgress::Stage::kFinals, round, kMostRounds}));
      GANTRY_TRY(take_turn(candidate));
    }
    std::ranges::reverse(field_);
  }
  return report_progress(options_, {TuneProgress::Stage::kFinals, kMostRounds, kMostRounds});
}

Status Race::take_turn(std::size_t candidate) {
  // The daemon keeps a limited number of graphs, so the candidate's may have to be built again.
  auto left = survives(candidate, testbed_.prepare(candidate));
  // This run warms the caches with the candidate's code.
  if (left.ok() && *left) left = survives(candidate, testbed_.run(candidate));
  if (!left.ok() || !*left) return left.status();
  GANTRY_TRY(testbed_.was_disturbed());

  Times runs;
  const Duration before = clean_;
  while (clean_ - before < (runs.size() < kTurnRuns ? kLongTurn : kTurnTime)) {
    const auto window = time_window(candidate);
    if (!window.ok() || !tuning_.candidates[candidate].status.ok()) return window.status();
    runs.insert(runs.end(), window->begin(), window->end());
  }
  turns_[candidate].push_back(typical(std::move(runs)));
  return {};
}

Result<Race::Times> Race::time_window(std::size_t candidate) {
  Times runs;
  const TimePoint start = Clock::now();
  do {
    const auto trial = testbed_.run(candidate);
    const auto left = survives(candidate, trial);
    GANTRY_TRY(left);
    if (!*left) return Times();
    runs.push_back(trial->time);
  } while (Clock::now() < start + window_);
  const auto disturbed = tuning_.disturbed ? false : testbed_.was_disturbed();
  GANTRY_TRY(disturbed);

  (*disturbed ? wasted_ : clean_) += Clock::now() - start;
  window_ = std::clamp(*disturbed ? window_ / 2 : window_ * 2, kShortestWindow, kTurnTime);
  if (!*disturbed) return runs;
  tuning_.disturbed = wasted_ - kWasteForClean * clean_ > options_.patience;
  return Times();
}

Result<bool> Race::survives(std::size_t candidate, const Result<Testbed::Trial>& trial) {
  GANTRY_TRY(trial);
  if (trial->status.ok()) return true;
  tuning_.candidates[candidate] = {.status = trial->status};
  std::erase(field_, candidate);
  return false;
}

Duration Race::typical(Times times) const {
  std::ranges::sort(times);
  return times[tuning_.disturbed ? 0 : (times.size() - 1) / 2];
}

}  // namespace gantry::tuning

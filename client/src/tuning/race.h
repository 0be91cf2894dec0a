// Times the candidates that have passed their check, and picks the fastest.
//
// A candidate is timed in *turns* of a few milliseconds, and candidates alternate, so that a device whose
// speed drifts favours none. Three *heats* of one turn each leave out the slow ones, and the *finals* time
// the rest afresh. A turn's runs lie in *windows*, each of which counts only if no other client used the
// device during it.
#pragma once

#include <cstddef>
#include <vector>

#include "client/src/tuning/testbed.h"

namespace gantry::tuning {

// Calls the options' progress function, if there is one, and gives CANCELLED if that asks to stop.
Status report_progress(const TuneOptions& options, const TuneProgress& progress);

// tune() owns it, and its thread uses it. What it is given must outlive it.
class Race {
 public:
  Race(Testbed& testbed, const TuneOptions& options, Tuning& tuning);

  // Sets the tuning's `best` and `disturbed`, and the time of each candidate that has not been dropped. It
  // drops a candidate that fails only now, and `best` is such a candidate only if all have failed.
  Status run();

 private:
  using Times = std::vector<Duration>;

  Status run_heats();
  Status run_finals();
  // Adds one time to the candidate's turns, or drops the candidate.
  Status take_turn(std::size_t candidate);
  // Gives the times of the runs in one window, or none if it was disturbed or the candidate has failed.
  Result<Times> time_window(std::size_t candidate);
  // Passes on the testbed's error, and drops the candidate if the error is its own. Gives whether it is left.
  Result<bool> survives(std::size_t candidate, const Result<Testbed::Trial>& trial);
  // Gives the median, or the least once disturbed times count, since a disturbance only adds time.
  Duration typical(Times times) const;

  Testbed& testbed_;
  const TuneOptions& options_;
  Tuning& tuning_;
  std::vector<std::size_t> field_;  // The candidates that are still in the race.
  std::vector<Times> turns_;        // By candidate.
  Duration window_;                 // How long the next window lasts, though it holds at least one run.
  // The time spent on windows that counted, and on those that were disturbed.
  Duration clean_{};
  Duration wasted_{};
};

}  // namespace gantry::tuning

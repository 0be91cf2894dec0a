// Times several ways of doing the same work, on the calling thread.
//
// Two CUDA contexts share a GPU by time slices, so contenders take turns in blocks, each with its own
// warm-up.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/clock.h"
#include "gantry/client.h"

namespace gantry::bench {

// A contender has one or more cases, such as batch sizes, which it runs in turn. Functions take a case's
// index.
struct Contender {
  std::vector<std::string> cases;
  // Sets fresh inputs.
  std::function<Status(std::size_t)> prepare;
  // These two are timed.
  std::function<Status(std::size_t)> issue;
  std::function<Status()> wait;
  // Checks the outcome of what has run since prepare().
  std::function<Status(std::size_t)> check;
  // Runs the case once more, to ask whether the daemon replays it. Absent in process.
  std::function<Result<bool>(std::size_t)> replays{};
  // Changes the inputs before each run, and is not timed. It may be absent.
  std::function<void(std::size_t)> refresh{};
  // The time that the daemon's worker has spent so far. For a contender of one case; it may be absent.
  std::function<Result<double>()> worker_seconds{};
  // For a baseline that can be written in several ways, the way of each case. It may be empty.
  std::vector<std::string> ways{};
};

// For Contender::replays.
Result<bool> is_replayed(Client& client, const Batch& batch);

struct Schedule {
  int rounds;
  // Of each contender in each round. Every case is timed at least once.
  std::chrono::milliseconds warm_up, block;
  // The mean idleness before each timed run.
  std::chrono::milliseconds pause{};
};

// What a run of separate processes got done, and the CPUs that it kept busy.
struct Load {
  double per_second = 0;
  double daemon_cpus = 0;
  double client_cpus = 0;
};

struct Timing {
  std::string name;
  std::size_t samples = 0;
  // From the start of issue() to the end of wait().
  double median_us = 0;
  double p99_us = 0;
  // The median of issue() alone.
  double issue_us = 0;
  double max_us = 0;
  // What a run takes of the thread that launches it, the worker's or else the caller's: the median of the
  // blocks' means. 0 if it was not measured.
  double launcher_us = 0;
  std::optional<bool> replayed{};
  double p999_us = 0;
  std::optional<Load> load{};
  // For a baseline that was tried in several ways, the one that counts.
  std::string way{};
  // The means behind `launcher_us`, one for each round.
  std::vector<double> launcher_blocks{};

  // The rate of its load, or 0 if it has none.
  double per_second() const { return load ? load->per_second : 0; }
};

// In microseconds, one of each for every run.
struct Samples {
  std::vector<double> issue, total;

  // Runs one case. Its total counts from `start`.
  Status add_run(const Contender& contender, std::size_t which, TimePoint start);
  Timing summary(std::string name);
};

// One timing for each case of each contender, in order.
Result<std::vector<Timing>> measure(std::span<const Contender> contenders, const Schedule& schedule);

// Gives the index of the fastest of contenders with one case each, after a short trial. The winner is then
// measured afresh, so that a lucky trial does not count.
Result<std::size_t> find_fastest(std::span<const Contender> contenders);

// The median over the rounds of one timing's launcher time, divided by the other's in the same round. Both
// are from one measure().
double paired_launcher_ratio(const Timing& timing, const Timing& over);

}  // namespace gantry::bench

// Processes that each evaluate positions with one call in flight, and check every answer. They start once,
// and take part in many runs. The benchmark's thread uses them, and caller_role.cpp is their side.
#pragma once

#include <string>
#include <vector>

#include "bench/calls/graph_caller.h"
#include "bench/peer.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

// The numbers of rows that a call can have.
inline constexpr std::array<std::size_t, 2> kCallRows{1, 8};

struct CallRun {
  std::size_t callers = 1;
  std::size_t rows = 1;
  // The calls a second of all callers together, at Poisson times. With 0, each calls again at once.
  double rate = 0;
  // Only the baseline has a choice.
  Waiting waiting = Waiting::kOnOutputs;
  // How long the calls are counted, after a warm-up.
  Duration length{};
  // If this is set, it runs after the warm-up, and the calls are counted until it returns.
  std::function<Status()> meanwhile{};
  // A process whose CPU time is wanted beside the callers'.
  pid_t watched = 0;
};

struct CallFigures {
  // Each call counts from when it was due.
  Timing timing;
  double rows_per_second = 0;
  // CPU time over the time that passed.
  double callers_cpus = 0;
  double watched_cpus = 0;
  // Every call's time.
  Samples samples{};
};

// Gives the file for Questions::load(), which the first scenario that needs it writes.
Result<std::string> questions_file(const Bench& bench);

class Callers {
 public:
  // `command` is for the role "caller".
  Callers(const Bench& bench, std::vector<std::string> command)
      : bench_(bench), command_(std::move(command)) {}
  Callers(const Callers&) = delete;
  Callers& operator=(const Callers&) = delete;
  ~Callers();

  // Starts callers side by side until there are `count`. After an error, those that did start remain.
  Status grow_to(std::size_t count, Duration limit);
  std::size_t size() const { return peers_.size(); }

  // Starts the callers that are missing. One that dies or hangs is dropped, so later runs can still work.
  Result<CallFigures> measure(const std::string& name, const CallRun& run);

 private:
  Duration cpu_time(std::size_t count) const;

  const Bench& bench_;
  std::vector<std::string> command_;
  std::vector<Peer> peers_;
};

}  // namespace gantry::bench

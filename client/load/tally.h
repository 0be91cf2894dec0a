// What all clients have measured in one run. A plain value.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "client/load/histogram.h"
#include "client/load/sample.h"

namespace gantry::load {

// Counts of launches, by Resolution.
using Resolutions = std::array<std::uint64_t, 5>;

// Steps that failed have no latency.
struct Series {
  Histogram latency{};
  std::uint64_t failed = 0;
};

struct Tally {
  struct Failure {
    std::uint64_t count = 0;
    std::string message{};  // Of the first.
  };

  Tally(std::optional<double> offered, Nanoseconds duration, std::size_t mix_size);

  void add(const Sample& sample);
  // Batches that succeeded, a second.
  double throughput() const;
  // Whether everything due was sent and succeeded, with a p99 within the limit.
  bool meets(Nanoseconds p99_limit) const;

  // Absent for a closed loop.
  std::optional<double> rate;
  // Until the run's end or its last batch's, whichever is later.
  Nanoseconds elapsed;
  // Evictions count only in `steps` and `failures`.
  Series all, hits, misses;
  std::vector<Series> steps;
  // How long after its time each batch was sent.
  Histogram send_delay;
  // Batches by when they were due.
  Nanoseconds slice;
  std::vector<Series> timeline;
  // By place in the mix, and code.
  std::map<std::pair<std::uint32_t, Code>, Failure> failures;
  Resolutions resolutions{};
  std::uint64_t replayed = 0;
  // Steps that were due, and that clients were too far behind to send.
  std::uint64_t unsent = 0;
};

}  // namespace gantry::load

// A contender that runs on a thread of its own at a fixed rate, while something else happens.
// Each run counts from when it was due, so a stall shows in every run that it delays.
#pragma once

#include <atomic>
#include <future>

#include "bench/measure.h"

namespace gantry::bench {

class Paced {
 public:
  // It runs the contender's first case, which must be warm. Until finish(), nothing else may use its client.
  Paced(Contender contender, Duration period);
  Paced(const Paced&) = delete;
  Paced& operator=(const Paced&) = delete;
  ~Paced() { stopping_ = true; }

  // Stops, and checks the results.
  Result<Timing> finish(std::string name);

 private:
  Status run(Duration period);

  Contender contender_;
  Samples samples_;
  std::atomic<bool> stopping_ = false;
  std::future<Status> outcome_;
};

// Runs the contender's first case until the daemon replays it.
Status warm_up(const Contender& contender);

}  // namespace gantry::bench

// Measures one batch for `gantry profile`: each item by itself, and the whole as it normally runs. The
// client's thread calls these functions.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include "gantry/client.h"

namespace gantry::job {

struct Timing {
  // Each item has its typical time, and starts where the one before it ends.
  std::vector<ItemProfile> items{};
  std::chrono::nanoseconds sum{};
  std::uint32_t runs = 0;  // Those that were profiled.
  // These two are without profiling. The first is the time for each of many batches that are queued together,
  // and the second that from submitting one batch until its end is seen.
  std::chrono::nanoseconds back_to_back{};
  std::chrono::nanoseconds round_trip{};
  bool replayed = false;
  // Whether another client used the device meanwhile.
  bool disturbed = false;
};

// Runs the batch many times. With `runs` 0, it profiles as many runs as take about 0.2 s, from 5 to 500.
Result<Timing> time_batch(Client& client, const Batch& batch, std::uint32_t runs);

// Gives the typical one of some times, of which there must be at least one. For a clock whose `tick` is 0
// that is the median. A coarser clock rounds each time up or down, so the times within two ticks of the
// median are averaged.
std::chrono::nanoseconds typical_time(std::vector<std::chrono::nanoseconds> times,
                                      std::chrono::nanoseconds tick = {});

}  // namespace gantry::job

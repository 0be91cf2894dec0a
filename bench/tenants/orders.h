// What the benchmark and a tenant say to each other, and the tenant's side of that.
//
// A tenant says "ready". For each "run" and its Order, it works and then waits for "report", so that its
// checks disturb no other tenant. It answers with "times" and the microseconds of each counted call, or with
// an error. Any other line ends it.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>

#include "bench/direct/waiting.h"

namespace gantry::bench {

enum class Arrivals : std::uint8_t {
  kAtOnce,  // Each call follows the one before it.
  kTicks,
  kPoisson,
};

// One tenant's part in a run. It calls from `begin`, and counts the calls that are due from `start` to `end`.
struct Order {
  Arrivals arrivals = Arrivals::kAtOnce;
  // The mean time between calls, unless they come at once.
  Duration gap{};
  std::uint32_t seed = 0;
  // Only a baseline has a choice.
  Wait wait = Wait::kInDriver;
  TimePoint begin{}, start{}, end{};

  std::string line() const;
};

// The times at which an order's calls are due. A late call does not move the later ones.
class DueTimes {
 public:
  explicit DueTimes(const Order& order) : order_(order), due_(order.begin), random_(order.seed) {}

  // `done` is when the previous call ended, or any time before `begin` for the first call.
  TimePoint next(TimePoint done);

 private:
  Order order_;
  TimePoint due_;
  std::mt19937 random_;
};

// What a tenant does. Only call() is timed, and the others may be absent.
struct Work {
  // Sets the inputs of the next call.
  std::function<void()> deal{};
  std::function<Status(Wait)> call;
  std::function<Status()> check_call{};
  // Checks what the calls of a run add up to, and makes ready for the next run.
  std::function<Status()> check_run{};
};

// Follows the orders on standard input.
Status obey_orders(const Work& work);

}  // namespace gantry::bench

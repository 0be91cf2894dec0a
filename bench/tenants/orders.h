// What the benchmark and a tenant say to each other, and the tenant's side of that.
//
// A tenant says "ready". For each "run" and its Order, it works and then waits for "report", so that its
// checks disturb no other tenant. It answers with "times", the clock's ticks at which its last call ended,
// and the ticks that each counted call took; or with an error. Any other line ends it.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>

#include "bench/direct/pass_way.h"

namespace gantry::bench {

enum class Arrivals : std::uint8_t {
  kAtOnce,  // Each call follows the one before it.
  kTicks,
  kPoisson,
};

// What each call of a run is.
struct CallKind {
  std::size_t rows = 1;  // For a model.
  // Only a baseline has a choice, and the chain's takes only the wait.
  PassWay way = kCallerWays.front();
  // Whether a call's time includes the tenant's waking, and any wait for its previous call.
  bool counts_from_due = false;
};

// One tenant's part in a run. It calls from `begin`, and counts the calls that are due from `start` to `end`.
// If `end` is TimePoint::max(), it goes on until it is asked for its report.
struct Order {
  Arrivals arrivals = Arrivals::kAtOnce;
  // The mean time between calls, unless they come at once.
  Duration gap{};
  std::uint32_t seed = 0;
  CallKind calls{};
  TimePoint begin{}, start{}, end{};

  std::string line() const;
};

// The times at which an order's calls are due. The first is `begin`, and a late call does not move the later
// ones.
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
  std::function<void(std::size_t rows)> deal{};
  std::function<Status(const PassWay&)> call;
  std::function<Status()> check_call{};
  // Checks what the calls of a run add up to, and makes ready for the next run.
  std::function<Status()> check_run{};
};

// Follows the orders on standard input.
Status obey_orders(const Work& work);

}  // namespace gantry::bench

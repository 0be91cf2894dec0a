#include "bench/tenants/orders.h"

#include <sys/prctl.h>

#include <iostream>
#include <thread>

#include "bench/peer.h"
#include "common/errors.h"
#include "common/text.h"

namespace gantry::bench {
namespace {

Order read_order(std::istream& words) {
  const auto number = [&] {
    Duration::rep value = 0;
    words >> value;
    return value;
  };
  return {.arrivals = static_cast<Arrivals>(number()),
          .gap = Duration(number()),
          .seed = static_cast<std::uint32_t>(number()),
          .wait = static_cast<Wait>(number()),
          .begin = TimePoint(Duration(number())),
          .start = TimePoint(Duration(number())),
          .end = TimePoint(Duration(number()))};
}

// A call counts from when it was made, since how late a sleep ends is up to the kernel.
Result<std::vector<Duration>> time_calls(const Order& order, const Work& work) {
  std::vector<Duration> times;
  times.reserve(1 << 14);
  DueTimes schedule(order);
  TimePoint done{};
  for (TimePoint due = schedule.next(done); due < order.end; due = schedule.next(done)) {
    if (work.deal) work.deal();
    std::this_thread::sleep_until(due);
    const TimePoint called = Clock::now();
    GANTRY_TRY(work.call(order.wait));
    done = Clock::now();
    if (work.check_call) GANTRY_TRY(work.check_call());
    if (due >= order.start) times.push_back(done - called);
  }
  return times;
}

Result<std::string> checked_times(const Result<std::vector<Duration>>& times, const Work& work) {
  GANTRY_TRY(times);
  if (work.check_run) GANTRY_TRY(work.check_run());
  std::string line = "times";
  for (const std::chrono::duration<double, std::micro> time : *times)
    fmt::format_to(std::back_inserter(line), " {}", time.count());
  return line;
}

}  // namespace

std::string Order::line() const {
  return fmt::format("run {} {} {} {} {} {} {}", static_cast<int>(arrivals), gap.count(), seed,
                     static_cast<int>(wait), begin.time_since_epoch().count(),
                     start.time_since_epoch().count(), end.time_since_epoch().count());
}

TimePoint DueTimes::next(TimePoint done) {
  if (order_.arrivals == Arrivals::kAtOnce) return std::max(order_.begin, done);
  if (order_.arrivals == Arrivals::kTicks) return std::exchange(due_, due_ + order_.gap);
  return due_ += std::chrono::round<Duration>(order_.gap * std::exponential_distribution<double>()(random_));
}

Status obey_orders(const Work& work) {
  // The timer's default slack would move calls off their times by up to 50 microseconds.
  prctl(PR_SET_TIMERSLACK, 1);
  print_line("ready");
  for (std::string word; std::cin >> word && word == "run";) {
    const auto times = time_calls(read_order(std::cin), work);
    if (!(std::cin >> word) || word != "report") break;
    const auto line = checked_times(times, work);
    print_line(line.ok() ? *line : printable(line.status().to_string()));
  }
  return {};
}

}  // namespace gantry::bench

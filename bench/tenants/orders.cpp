#include "bench/tenants/orders.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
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
          .calls = {.rows = static_cast<std::size_t>(number()),
                    .way = {static_cast<Copies>(number()), static_cast<Wait>(number()), number() != 0},
                    .counts_from_due = number() != 0},
          .begin = TimePoint(Duration(number())),
          .start = TimePoint(Duration(number())),
          .end = TimePoint(Duration(number()))};
}

bool has_been_told_more() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) != 0;
}

struct CallTimes {
  TimePoint last_done{};
  std::vector<Duration> each{};
};

Result<CallTimes> time_calls(const Order& order, const Work& work) {
  CallTimes times;
  times.each.reserve(1 << 14);
  DueTimes schedule(order);
  for (TimePoint due = schedule.next({}); due < order.end; due = schedule.next(times.last_done)) {
    if (work.deal) work.deal(order.calls.rows);
    std::this_thread::sleep_until(due);
    const TimePoint from = order.calls.counts_from_due ? due : Clock::now();
    GANTRY_TRY(work.call(order.calls.way));
    times.last_done = Clock::now();
    if (work.check_call) GANTRY_TRY(work.check_call());
    if (due >= order.start) times.each.push_back(times.last_done - from);
    if (order.end == TimePoint::max() && has_been_told_more()) break;
  }
  return times;
}

Result<std::string> checked_times(const Result<CallTimes>& times, const Work& work) {
  GANTRY_TRY(times);
  if (work.check_run) GANTRY_TRY(work.check_run());
  std::string line = fmt::format("times {}", times->last_done.time_since_epoch().count());
  for (const Duration time : times->each) fmt::format_to(std::back_inserter(line), " {}", time.count());
  return line;
}

}  // namespace

std::string Order::line() const {
  return fmt::format("run {} {} {} {} {} {} {:d} {:d} {} {} {}", static_cast<int>(arrivals), gap.count(),
                     seed, calls.rows, static_cast<int>(calls.way.copies), static_cast<int>(calls.way.wait),
                     calls.way.on_outputs, calls.counts_from_due, begin.time_since_epoch().count(),
                     start.time_since_epoch().count(), end.time_since_epoch().count());
}

TimePoint DueTimes::next(TimePoint done) {
  if (order_.arrivals == Arrivals::kAtOnce) return std::max(order_.begin, done);
  const double gaps =
      order_.arrivals == Arrivals::kTicks ? 1 : std::exponential_distribution<double>()(random_);
  return std::exchange(due_, due_ + std::chrono::round<Duration>(order_.gap * gaps));
}

Status obey_orders(const Work& work) {
  // The timer's default slack would move calls off their times by up to 50 microseconds.
  prctl(PR_SET_TIMERSLACK, 1);
  // has_been_told_more() would not see a line that lies in a buffer.
  std::setvbuf(stdin, nullptr, _IONBF, 0);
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

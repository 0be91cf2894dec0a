#include "bench/calls/callers.h"

#include <sstream>
#include <thread>

#include "bench/proc/proc.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

// The rate is over the time until the last call ended, so a call that outlasts the run is counted rightly.
Result<CallFigures> sum_up_calls(const std::string& name, const std::vector<std::string>& lines,
                                 TimePoint start, std::size_t rows) {
  Samples samples{.issue = {0}, .total = {}};
  TimePoint last = start;
  for (const std::string& line : lines) {
    std::istringstream words(line);
    Duration::rep ticks = 0;
    if (!(words >> ticks)) return error(Code::kAborted, "a caller failed: {}", line);
    last = std::max(last, TimePoint(Duration(ticks)));
    while (words >> ticks)
      samples.total.push_back(std::chrono::duration<double, std::micro>(Duration(ticks)).count());
  }
  if (samples.total.empty()) return Status(Code::kDeadlineExceeded, "no call began after the warm-up");
  const auto answered = static_cast<double>(samples.total.size() * rows);
  return CallFigures{.timing = samples.summary(name),
                     .rows_per_second = answered / std::chrono::duration<double>(last - start).count(),
                     .samples = samples};
}

}  // namespace

Result<std::string> questions_file(const Bench& bench) {
  std::string file = bench.daemon.folder() / "questions";
  if (!std::filesystem::exists(file))
    GANTRY_TRY(Questions::save({example::Weights::seeded(1), 1, bench.direct != nullptr ? 64U : 4U}, file));
  return file;
}

// The callers end side by side, and by themselves, since MPS can suffer from a client that is killed.
Callers::~Callers() {
  for (Peer& peer : peers_) static_cast<void>(peer.say("end"));
  const TimePoint deadline = Clock::now() + bench_.limit(8s);
  for (Peer& peer : peers_) static_cast<void>(peer.hear(deadline));
}

Status Callers::grow_to(std::size_t count, Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  const std::size_t before = peers_.size();
  Status started = start_up_to(peers_, count, command_);
  GANTRY_TRY(within("starting callers", hear_each(peers_, before, peers_.size(), deadline).status()));
  return started;
}

Result<CallFigures> Callers::measure(const std::string& name, const CallRun& run) {
  GANTRY_TRY(grow_to(run.callers, bench_.limit(10s)));
  const TimePoint begin = Clock::now() + 10ms;
  // One call on the host device can outlast a run, so there the first is counted too.
  const TimePoint start = begin + (bench_.direct != nullptr ? 40ms : 0ms);
  const TimePoint end = run.meanwhile ? TimePoint::max() : start + run.length;
  const auto tell = [&](const std::string& line) {
    // A caller that has gone shows when it does not answer.
    for (Peer& peer : std::span(peers_).first(run.callers)) static_cast<void>(peer.say(line));
  };
  tell(fmt::format("run {} {} {} {} {} {}", run.rows, static_cast<int>(run.waiting),
                   run.rate / static_cast<double>(run.callers), begin.time_since_epoch().count(),
                   start.time_since_epoch().count(), end.time_since_epoch().count()));

  const auto watched_time = [&] { return run.watched != 0 ? proc::cpu_time(run.watched) : Duration(); };
  std::this_thread::sleep_until(start);
  const TimePoint awake = Clock::now();
  const Duration watched_before = watched_time();
  const Duration callers_before = cpu_time(run.callers);
  const Status event = run.meanwhile ? run.meanwhile() : (std::this_thread::sleep_until(end), Status());
  const std::chrono::duration<double> passed = Clock::now() - awake;
  const double watched_cpus = (watched_time() - watched_before) / passed;
  const double callers_cpus = (cpu_time(run.callers) - callers_before) / passed;
  if (run.meanwhile) tell("stop");

  const auto lines = hear_each(peers_, 0, run.callers, Clock::now() + bench_.limit(3s));
  GANTRY_TRY(event);
  GANTRY_TRY(lines);
  auto figures = sum_up_calls(name, *lines, start, run.rows);
  GANTRY_TRY(figures);
  figures->callers_cpus = callers_cpus;
  figures->watched_cpus = watched_cpus;
  return figures;
}

Duration Callers::cpu_time(std::size_t count) const {
  Duration sum{};
  for (const Peer& peer : std::span(peers_).first(count)) sum += proc::cpu_time(peer.pid());
  return sum;
}

}  // namespace gantry::bench

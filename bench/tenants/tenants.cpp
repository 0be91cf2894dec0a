#include "bench/tenants/tenants.h"

#include <sstream>
#include <thread>

#include "bench/proc/proc.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

// The rate is over `length` or, without one, over the time until the last call ended.
Result<TenantsRun> sum_up_times(const std::string& name, const std::vector<std::string>& lines,
                                TimePoint start, std::optional<Duration> length, std::size_t rows) {
  Samples samples{.issue = {0}, .total = {}};
  TimePoint end = start;
  for (const std::string& line : lines) {
    std::istringstream words(line);
    Duration::rep ticks = 0;
    if (std::string word; !(words >> word >> ticks) || word != "times")
      return error(Code::kAborted, "a tenant failed: {}", line);
    end = std::max(end, TimePoint(Duration(ticks)));
    while (words >> ticks)
      samples.total.push_back(std::chrono::duration<double, std::micro>(Duration(ticks)).count());
  }
  if (samples.total.empty()) return Status(Code::kDeadlineExceeded, "no call began after the warm-up");
  Timing timing = samples.summary(name);
  timing.load = Load{.per_second = static_cast<double>(timing.samples * rows) /
                                   std::chrono::duration<double>(length.value_or(end - start)).count()};
  return TenantsRun{std::move(timing), std::move(samples)};
}

}  // namespace

Tenants Tenants::chain_clients(const Bench& bench, const char* transport) {
  return {bench, Peer::in_role("tenant", {"chain", transport, bench.daemon.options().runtime_dir}),
          bench.daemon.process().pid()};
}

Tenants Tenants::baselines(const Bench& bench, const std::string& work, const Mps* mps,
                           const std::string& questions) {
  const auto command = Peer::in_role("tenant", {work, mps != nullptr ? "mps" : "apart",
                                                bench.shm.device().target, bench.daemon.folder(), questions});
  return {bench, mps != nullptr ? mps->wrap(command) : command, mps != nullptr ? mps->pid() : 0};
}

// The tenants end side by side, and by themselves, since MPS can suffer from a client that is killed.
Tenants::~Tenants() {
  for (Peer& peer : peers_) static_cast<void>(peer.say("end"));
  static_cast<void>(hear_each(0, peers_.size(), 8s));
}

Status Tenants::report(const std::string& name, const Traffic& traffic, std::span<const PassWay> ways) {
  if (!ways.empty())
    return report_best(name, traffic, ways,
                       [](PassWay& chosen, const PassWay& way) { return (chosen = way).name(); });
  const auto only = run(name, traffic);
  GANTRY_TRY(only);
  bench_.report.add_timings({only->timing});
  return {};
}

Status Tenants::report(const std::string& name, const Traffic& traffic, std::span<const Wait> waits) {
  if (waits.empty()) return report(name, traffic);
  return report_best(name, traffic, waits,
                     [](PassWay& chosen, Wait wait) { return std::string(to_string(chosen.wait = wait)); });
}

// `choose` puts a way in the traffic, and gives its name.
template <typename Way, typename Choose>
Status Tenants::report_best(const std::string& name, Traffic traffic, std::span<const Way> ways,
                            Choose choose) {
  const auto cost = [&](const Timing& timing) {
    return traffic.arrivals == Arrivals::kAtOnce ? -timing.per_second() : timing.median_us;
  };
  std::vector<Timing> timings;
  std::string tried;
  Status first_failure;
  for (const Way& way : ways) {
    const std::string label = choose(traffic.calls.way, way);
    const auto one = run(name, traffic);
    if (first_failure.ok()) first_failure = within(label, one.status());
    if (!one.ok()) continue;
    timings.push_back(one->timing);
    timings.back().way = label;
    tried += fmt::format("{}{} {:.0f}", tried.empty() ? "" : "; ", label, std::abs(cost(one->timing)));
  }
  if (timings.empty()) return first_failure;
  Timing best = std::ranges::min(timings, {}, cost);
  best.way += fmt::format(" (of {})", tried);
  bench_.report.add_timings({best});
  return first_failure;
}

Status Tenants::grow_to(std::size_t count, Duration limit) {
  // The first tenant compiles for the others, and starts the server of MPS.
  if (peers_.empty() && count > 1) GANTRY_TRY(grow_to(1));
  const std::size_t before = peers_.size();
  Status started;
  while (started.ok() && peers_.size() < count) {
    auto peer = Peer::start(command_);
    started = peer.status();
    if (peer.ok()) peers_.push_back(std::move(peer).value());
  }
  GANTRY_TRY(hear_each(before, peers_.size(), limit));
  return started;
}

Result<TenantsRun> Tenants::run(const std::string& name, const Traffic& traffic) {
  GANTRY_TRY(within("starting tenants", grow_to(traffic.tenants)));
  const auto busy = std::span(peers_).first(traffic.tenants);
  const std::vector<pid_t> daemon = server_ != 0 ? proc::family_of(server_) : std::vector<pid_t>();
  std::vector<pid_t> clients;
  for (const Peer& peer : busy) clients.push_back(peer.pid());

  Order order{.arrivals = traffic.arrivals, .calls = traffic.calls, .begin = Clock::now() + 10ms};
  if (traffic.rate > 0)
    order.gap = std::chrono::ceil<Duration>(1.0s * static_cast<double>(busy.size()) / traffic.rate);
  // One call on the host device can outlast a run, so there the first is counted too.
  order.start = order.begin + (bench_.direct != nullptr ? traffic.warm_up : Duration());
  const TimePoint end = order.start + traffic.length;
  order.end = traffic.meanwhile ? TimePoint::max() : end;
  // Every contender gets the same arrivals. A tenant that has gone shows when it does not answer.
  for (Peer& peer : busy) {
    ++order.seed;
    static_cast<void>(peer.say(order.line()));
  }

  std::this_thread::sleep_until(order.start);
  const proc::CpuMeter daemon_meter(daemon);
  const proc::CpuMeter client_meter(clients);
  const Status event = traffic.meanwhile ? traffic.meanwhile() : Status();
  std::this_thread::sleep_until(end);
  const double daemon_cpus = daemon_meter.cpus();
  const double client_cpus = client_meter.cpus();
  // The last calls end before the checks begin.
  std::this_thread::sleep_for(5ms);
  for (Peer& peer : busy) static_cast<void>(peer.say("report"));

  const auto lines = hear_each(0, traffic.tenants, 3s);
  GANTRY_TRY(event);
  GANTRY_TRY(lines);
  // On the host device the calls can outlast the run by far.
  const bool has_length = bench_.direct != nullptr && !traffic.meanwhile;
  auto summed = sum_up_times(name, *lines, order.start,
                             has_length ? std::optional(traffic.length) : std::nullopt, traffic.calls.rows);
  GANTRY_TRY(summed);
  summed->timing.load->daemon_cpus = daemon_cpus;
  summed->timing.load->client_cpus = client_cpus;
  return summed;
}

Result<std::vector<std::string>> Tenants::hear_each(std::size_t first, std::size_t end, Duration limit) {
  const TimePoint deadline = Clock::now() + bench_.limit(limit);
  std::vector<std::string> lines;
  std::vector<Peer> kept;
  Status failure;
  for (std::size_t i = 0; i < peers_.size(); ++i) {
    if (i >= first && i < end) {
      const Status heard = move_into(lines.emplace_back(), peers_[i].hear(deadline));
      if (failure.ok()) failure = heard;
      if (!heard.ok()) continue;
    }
    kept.push_back(std::move(peers_[i]));
  }
  peers_ = std::move(kept);
  GANTRY_TRY(failure);
  return lines;
}

}  // namespace gantry::bench

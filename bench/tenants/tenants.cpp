#include "bench/tenants/tenants.h"

#include <sstream>
#include <thread>

#include "bench/proc/proc.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

Result<Timing> sum_up_times(const std::string& name, const std::vector<std::string>& lines, Duration length) {
  Samples samples{.issue = {0}, .total = {}};
  for (const std::string& line : lines) {
    std::istringstream words(line);
    if (std::string word; !(words >> word) || word != "times")
      return error(Code::kAborted, "a tenant failed: {}", line);
    for (double time = 0; words >> time;) samples.total.push_back(time);
  }
  if (samples.total.empty()) return Status(Code::kDeadlineExceeded, "no call began after the warm-up");
  Timing timing = samples.summary(name);
  // On the host device one call can outlast a run.
  const double seconds = std::max(std::chrono::duration<double>(length).count(), timing.median_us / 1e6);
  timing.load = Load{.per_second = static_cast<double>(timing.samples) / seconds};
  return timing;
}

}  // namespace

// The tenants end side by side, and by themselves, since MPS can suffer from a client that is killed.
Tenants::~Tenants() {
  for (Peer& peer : peers_) static_cast<void>(peer.say("end"));
  static_cast<void>(hear_each(0, peers_.size(), 8s));
}

Status Tenants::report(const std::string& name, const Traffic& traffic, std::span<const Wait> waits) {
  GANTRY_TRY(within("starting tenants", grow_to(traffic.tenants)));
  std::vector<Timing> timings;
  if (waits.empty()) GANTRY_TRY(move_into(timings.emplace_back(), run(name, traffic, {})));
  const auto cost = [&](const Timing& timing) {
    return traffic.arrivals == Arrivals::kAtOnce ? -timing.load->per_second : timing.median_us;
  };
  std::string tried;
  for (const Wait wait : waits) {
    GANTRY_TRY(within(to_string(wait), move_into(timings.emplace_back(), run(name, traffic, wait))));
    timings.back().way = to_string(wait);
    tried += fmt::format("{}{} {:.0f}", tried.empty() ? "" : ", ", to_string(wait),
                         std::abs(cost(timings.back())));
  }
  Timing best = std::ranges::min(timings, {}, cost);
  if (waits.size() > 1) best.way += fmt::format(" (of {})", tried);
  bench_.report.add_timings({best});
  return {};
}

Status Tenants::grow_to(std::size_t count) {
  // The first tenant compiles for the others, and starts the server of MPS.
  if (peers_.empty() && count > 1) GANTRY_TRY(grow_to(1));
  const std::size_t before = peers_.size();
  Status started = start_up_to(peers_, count, command_);
  GANTRY_TRY(hear_each(before, peers_.size(), 15s));
  return started;
}

Result<Timing> Tenants::run(const std::string& name, const Traffic& traffic, Wait wait) {
  const auto busy = std::span(peers_).first(traffic.tenants);
  const std::vector<pid_t> daemon = server_ != 0 ? proc::family_of(server_) : std::vector<pid_t>();
  std::vector<pid_t> clients;
  for (const Peer& peer : busy) clients.push_back(peer.pid());

  Order order{.arrivals = traffic.arrivals, .wait = wait, .begin = Clock::now() + 10ms};
  if (traffic.rate > 0)
    order.gap = std::chrono::ceil<Duration>(1.0s * static_cast<double>(busy.size()) / traffic.rate);
  // One call on the host device can outlast a run, so there the first is counted too.
  order.start = order.begin + (bench_.direct != nullptr ? traffic.warm_up : Duration());
  order.end = order.start + traffic.length;
  // Every contender gets the same arrivals. A tenant that has gone shows when it does not answer.
  for (Peer& peer : busy) {
    ++order.seed;
    static_cast<void>(peer.say(order.line()));
  }

  std::this_thread::sleep_until(order.start);
  const proc::CpuMeter daemon_meter(daemon);
  const proc::CpuMeter client_meter(clients);
  std::this_thread::sleep_until(order.end);
  const double daemon_cpus = daemon_meter.cpus();
  const double client_cpus = client_meter.cpus();
  // The last calls end before the checks begin.
  std::this_thread::sleep_for(5ms);
  for (Peer& peer : busy) static_cast<void>(peer.say("report"));

  const auto lines = hear_each(0, traffic.tenants, 3s);
  GANTRY_TRY(lines);
  auto timing = sum_up_times(name, *lines, traffic.length);
  GANTRY_TRY(timing);
  timing->load->daemon_cpus = daemon_cpus;
  timing->load->client_cpus = client_cpus;
  return timing;
}

Result<std::vector<std::string>> Tenants::hear_each(std::size_t first, std::size_t end, Duration limit) {
  return bench::hear_each(peers_, first, end, Clock::now() + bench_.limit(limit));
}

}  // namespace gantry::bench

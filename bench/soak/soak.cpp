#include "bench/soak/soak.h"

#include <csignal>
#include <thread>

#include "bench/soak/crowd.h"
#include "bench/soak/deaths.h"
#include "bench/soak/footprint.h"
#include "client/src/internals.h"
#include "client/src/local_daemon.h"
#include "common/errors.h"

namespace gantry::soak {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 50ms;
// For the daemon to give back what it held for clients that have left.
constexpr Duration kSettleTime = 20s;

void print_row(std::string_view name, std::uint64_t value) { fmt::print("{:<34}{:>10}\n", name, value); }

class Soak {
 public:
  Soak(const Options& options, detail::LocalDaemon& daemon)
      : options_(options),
        daemon_(daemon),
        random_(options.seed),
        crowd_(daemon.options().runtime_dir, options.pause_ms, random_) {}

  Status run() {
    GANTRY_TRY(play(15, true));
    const auto supervisor = supervisor_footprint();
    GANTRY_TRY(supervisor);
    GANTRY_TRY(play(50, true));
    GANTRY_TRY(play(10, false));
    const auto worker = worker_footprint();
    GANTRY_TRY(worker);
    const std::uint64_t restarts = status_.worker_restarts();
    GANTRY_TRY(play(25, false));
    if (status_.worker_restarts() != restarts) return error(Code::kInternal, "a worker died with no fault");

    GANTRY_TRY(summarize());
    GANTRY_TRY(compare(*supervisor, &Soak::supervisor_footprint));
    return compare(*worker, &Soak::worker_footprint);
  }

 private:
  bool about_every(Duration period) { return random_.one_in(period / kTick); }

  Status play(int percent, bool with_faults) {
    GANTRY_TRY(crowd_.start_all());
    for (const TimePoint end = Clock::now() + 10ms * options_.seconds * percent; Clock::now() < end;) {
      std::this_thread::sleep_for(kTick);
      GANTRY_TRY(crowd_.watch());
      GANTRY_TRY(disturb());
      if (with_faults) GANTRY_TRY(cause_faults());
    }
    GANTRY_TRY(crowd_.dismiss());
    return rest();
  }

  Status disturb() {
    if (about_every(1s)) GANTRY_TRY(crowd_.replace_one());
    if (about_every(10s)) {
      ++evictions_;
      const auto change = random_.one_in(2) ? detail::clear_cache(daemon_.options())
                                            : detail::evict_by_name(daemon_.options(), "step");
      if (change.status().code() != Code::kNotFound) GANTRY_TRY(change);
    }
    return {};
  }

  Status cause_faults() {
    if (about_every(8s)) GANTRY_TRY(crowd_.replace_one(1, Fault::kTrap));
    if (about_every(10s)) GANTRY_TRY(crowd_.replace_one(12, Fault::kTrap));
    if (about_every(20s)) GANTRY_TRY(crowd_.replace_one(1, Fault::kOverrun));
    if (!about_every(4s)) return {};
    GANTRY_TRY(refresh_status());
    const auto& domain = status_.domains(static_cast<int>(random_.below(status_.domains_size())));
    const auto worker = static_cast<pid_t>(domain.worker_pid());
    if (is_child_of(worker, daemon_.process().pid()) && kill(worker, SIGKILL) == 0) ++workers_killed_;
    return {};
  }

  Status refresh_status() {
    auto status = detail::get_status(daemon_.options());
    GANTRY_TRY(status);
    status_ = std::move(status).value();
    return {};
  }

  // Waits until the daemon holds nothing.
  Status rest() {
    for (const TimePoint end = Clock::now() + kPatience; Clock::now() < end;) {
      GANTRY_TRY(detail::clear_cache(daemon_.options()));
      std::this_thread::sleep_for(250ms);
      GANTRY_TRY(refresh_status());
      if (status_.serving() && status_.standby_ready() && status_.domains_size() == 1 &&
          status_.domains(0).clients() + status_.clients() + status_.buffer_bytes() + status_.variants() ==
              0) {
        return {};
      }
    }
    return error(Code::kDeadlineExceeded, "the daemon did not come to rest: {}", status_.ShortDebugString());
  }

  Result<Footprint> supervisor_footprint() { return footprint_of(daemon_.process().pid(), "supervisor"); }

  Result<Footprint> worker_footprint() {
    auto footprint = footprint_of(static_cast<pid_t>(status_.domains(0).worker_pid()), "worker");
    if (!footprint.ok() || status_.device().kind() != "cuda") return footprint;
    const auto memory = device_memory();
    GANTRY_TRY(memory);
    footprint->push_back(*memory);
    return footprint;
  }

  Status compare(const Footprint& before, Result<Footprint> (Soak::*measure)()) {
    for (const TimePoint end = Clock::now() + kSettleTime;; std::this_thread::sleep_for(500ms)) {
      const auto after = (this->*measure)();
      GANTRY_TRY(after);
      Status growth = check_growth(before, *after);
      if (!growth.ok() && Clock::now() < end) continue;
      for (std::size_t i = 0; i < before.size(); ++i)
        fmt::print("{:<34}{:>10}, from {}\n", before[i].name, (*after)[i].value, before[i].value);
      return growth;
    }
  }

  Status summarize() {
    const auto deaths = read_deaths(daemon_.log());
    GANTRY_TRY(deaths);
    fmt::print("{} clients for {} s on {} ({}), seed {}\n", Crowd::kSize, options_.seconds,
               status_.device().kind(), status_.device().name(), options_.seed);
    for (std::size_t i = 0; i < kCountNames.size(); ++i)
      print_row(kCountNames[i], crowd_.total(static_cast<Count>(i)));
    print_row("batches replayed", status_.replayed_batches());
    print_row("evictions by name, and clears", evictions_);
    print_row("compiles", status_.compiles());
    print_row("clients killed", crowd_.killed());
    print_row("workers killed", deaths->killed);
    print_row("workers lost to traps", deaths->trapped);
    print_row("workers ended by the watchdog", deaths->overran);
    print_row("clients isolated", deaths->culprits - deaths->dropped);
    print_row("clients dropped at --max-domains", deaths->dropped);

    if (crowd_.total(kRight) == 0) return error(Code::kDeadlineExceeded, "no batch ran");
    if (deaths->killed > workers_killed_)
      return error(Code::kInternal, "the soak killed only {} workers", workers_killed_);
    if (crowd_.disconnected() > deaths->dropped)
      return error(Code::kUnavailable, "{} clients lost their connection", crowd_.disconnected());
    return {};
  }

  const Options& options_;
  detail::LocalDaemon& daemon_;
  Random random_;
  Crowd crowd_;
  v1::GetStatusResponse status_;
  std::uint64_t evictions_ = 0;
  std::uint64_t workers_killed_ = 0;
};

}  // namespace

Status run_soak(const Options& options) {
  // Few enough domains that culprits outnumber them. Some batch is nearly always long, so loads cannot wait
  // for a quiet moment.
  auto daemon = detail::LocalDaemon::start(
      options.device, {"--max-domains", "3", "--probation-ms", "3000", "--load-wait-ms", "100"});
  GANTRY_TRY(daemon);
  Status status = Soak(options, *daemon).run();
  if (status.ok()) {
    const int exit = daemon->stop();
    if (exit == 0) return {};
    status = error(Code::kInternal, "gantryd {}", describe_exit(exit));
  }
  const std::string log = daemon->log();
  return error(status.code(), "{}\nThe end of the daemon's log:\n{}", status.message(),
               log.substr(log.size() - std::min<std::size_t>(log.size(), 4000)));
}

}  // namespace gantry::soak

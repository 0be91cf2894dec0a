#include "bench/paced.h"

#include <thread>

#include "common/cpus.h"
#include "common/errors.h"

namespace gantry::bench {

Paced::Paced(Contender contender, Duration period) : contender_(std::move(contender)) {
  std::promise<void> ready;
  std::future<void> started = ready.get_future();
  outcome_ = std::async(std::launch::async, [this, period, ready = std::move(ready)]() mutable {
    const Status prepared = contender_.prepare(0);
    ready.set_value();
    return prepared.ok() ? run(period) : prepared;
  });
  started.wait();
}

Status Paced::run(Duration period) {
  // A sleep ends late, which would count against the daemon.
  const bool spins = default_spin().count() > 0;
  TimePoint due = Clock::now();
  do {
    if (!spins) std::this_thread::sleep_until(due);
    while (Clock::now() < due) relax();
    GANTRY_TRY(samples_.add_run(contender_, 0, due));
    due += period;
  } while (!stopping_);
  return contender_.check(0);
}

Result<Timing> Paced::finish(std::string name) {
  stopping_ = true;
  GANTRY_TRY(within(name, outcome_.get()));
  return samples_.summary(std::move(name));
}

Status warm_up(const Contender& contender) {
  for (const TimePoint end = Clock::now() + std::chrono::minutes(1); Clock::now() < end;) {
    GANTRY_TRY(contender.issue(0));
    GANTRY_TRY(contender.wait());
    const auto replayed = contender.replays(0);
    GANTRY_TRY(replayed);
    if (*replayed) return {};
  }
  return error(Code::kDeadlineExceeded, "{} is never replayed", contender.cases.front());
}

}  // namespace gantry::bench

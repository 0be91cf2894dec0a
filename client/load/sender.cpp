#include "client/load/sender.h"

#include <sys/prctl.h>

#include <deque>
#include <set>

#include "client/load/load.pb.h"
#include "client/load/mix.h"
#include "client/load/schedule.h"
#include "client/load/tally.h"
#include "client/src/access.h"
#include "client/src/client_state.h"

namespace gantry::load {
namespace {

using namespace std::chrono_literals;

constexpr Duration kUpdatePeriod = 100ms;
constexpr std::size_t kUpdateSamples = 2048;
// How long after the end of a run a client still sends what was due in it.
constexpr Duration kCatchUp = 1s;

volatile std::sig_atomic_t stop_requested = 0;

void describe_failure(const Status& status, Update::Failure& failure) {
  failure.set_code(static_cast<std::uint32_t>(status.code()));
  failure.set_message(status.message());
}

// A sleep that ends later than this shows an overloaded machine, so the delay counts.
constexpr Duration kLongestWaking = std::chrono::microseconds(500);

// One client's part of one run.
class Run {
 public:
  Run(const Assignment& assignment, std::uint32_t index, const Order& order, Client& client, LiveMix& mix,
      std::mt19937_64& random, Channel& channel)
      : plan_(assignment.plan),
        client_(client),
        mix_(mix),
        random_(random),
        channel_(channel),
        depth_(order.depth()),
        start_(Nanoseconds(order.start_ns())),
        begin_(start_ + plan_.warm_up),
        end_(begin_ + plan_.duration),
        update_at_(start_) {
    std::vector<double> weights;
    for (const MixEntry& entry : assignment.mix) weights.push_back(entry.weight);
    pick_ = {weights.begin(), weights.end()};
    if (order.rate() > 0) schedule_.emplace(order.rate(), plan_.poisson, index, plan_.clients, random());
    samples_.reserve(kUpdateSamples);
  }

  Status perform() {
    Status status;
    while (status.ok() && stop_requested == 0) {
      const TimePoint now = Clock::now();
      const TimePoint due = next_due(now);
      if (due >= end_ && flying_.empty()) break;
      const bool may_send = due < end_ && flying_.size() < depth_;
      if (now >= update_at_ || samples_.size() >= kUpdateSamples) {
        status = pass_on();
      } else if (may_send && due <= now) {
        status = send(due, now);
      } else {
        status = wait_until(may_send ? std::min(due, update_at_) : update_at_);
      }
    }
    if (!status.ok()) describe_failure(status, *update_.mutable_fatal());
    update_.set_done(true);
    GANTRY_TRY(pass_on());
    return status;
  }

 private:
  struct Flight {
    Ticket ticket;
    TimePoint due;
    Sample sample;
  };

  TimePoint next_due(TimePoint now) {
    if (!schedule_) return std::max(now, start_);
    // What the warm-up left unsent is not this run's to catch up on.
    if (now >= begin_) schedule_->skip_to(begin_ - start_);
    if (now >= end_ + kCatchUp) update_.set_unsent(update_.unsent() + schedule_->skip_to(end_ - start_));
    return start_ + schedule_->next();
  }

  Status send(TimePoint due, TimePoint now) {
    if (schedule_) schedule_->advance();
    // A client sleeps between its batches as a real one does, and its own waking is not the daemon's time.
    if (woke_ > due && woke_ - due < kLongestWaking) due = woke_;
    Sample sample{.due_ns = (due - begin_).count(), .sent_ns = (now - due).count(), .step = pick_(random_)};
    const LiveMix::Entry& entry = mix_[sample.step];
    if (entry.evicts == nullptr) {
      flying_.push_back({mix_.submit(sample.step, plan_.split), due, sample});
      // A client that is behind would otherwise see no batch end until it has caught up.
      return flying_.size() > 1 ? wait_until(now) : Status();
    }
    // The call blocks, and batches that ended meanwhile would be seen late.
    while (!flying_.empty() && stop_requested == 0) GANTRY_TRY(wait_until(Clock::now() + kUpdatePeriod));
    sample.kind = SampleKind::kEviction;
    const Status status = client_.evict(*entry.evicts).status();
    sample.latency_ns = (Clock::now() - due).count();
    return record(sample, status);
  }

  // Returns early once a batch has ended.
  Status wait_until(TimePoint time) {
    if (flying_.empty()) {
      poll_until({}, time);
      woke_ = Clock::now();
      return {};
    }
    while (!flying_.empty()) {
      const auto status = flying_.front().ticket.wait_for(time - Clock::now());
      if (!status) break;
      time = Clock::now();
      Flight flight = std::move(flying_.front());
      flying_.pop_front();
      flight.sample.latency_ns = (time - flight.due).count();
      if (plan_.split && flight.due >= begin_) classify(flight.ticket.report(), flight.sample);
      GANTRY_TRY(record(flight.sample, *status));
    }
    return {};
  }

  void classify(const BatchReport& report, Sample& sample) {
    sample.replayed = report.replayed ? 1 : 0;
    sample.kind = SampleKind::kHit;
    for (const LaunchReport& launch : report.launches) {
      ++resolutions_.at(static_cast<std::size_t>(launch.resolved));
      if (launch.resolved > Resolution::kCache) sample.kind = SampleKind::kMiss;
    }
  }

  // Fails once the connection is lost.
  Status record(Sample sample, const Status& status) {
    sample.code = status.code();
    if (sample.due_ns >= 0) {
      samples_.push_back(sample);
      if (!status.ok() && described_.emplace(sample.step, sample.code).second) {
        Update::Failure& failure = *update_.add_failures();
        failure.set_step(sample.step);
        describe_failure(status, failure);
      }
    }
    return !status.ok() && flying_.empty() ? detail::Access::state(client_)->drain() : Status();
  }

  Status pass_on() {
    update_.set_samples(samples_.data(), samples_.size() * sizeof(Sample));
    update_.mutable_resolutions()->Add(resolutions_.begin(), resolutions_.end());
    Status sent = channel_.send(update_);
    update_.Clear();
    samples_.clear();
    resolutions_ = {};
    update_at_ = Clock::now() + kUpdatePeriod;
    return sent;
  }

  const Plan& plan_;
  TimePoint woke_{};  // From the last sleep with nothing in flight.
  Client& client_;
  LiveMix& mix_;
  std::mt19937_64& random_;
  Channel& channel_;
  std::size_t depth_;
  TimePoint start_, begin_, end_, update_at_;
  std::discrete_distribution<std::uint32_t> pick_;
  std::optional<Schedule> schedule_;  // Absent in a closed loop.
  std::deque<Flight> flying_;

  Update update_;
  std::vector<Sample> samples_;
  Resolutions resolutions_{};
  std::set<std::pair<std::uint32_t, Code>> described_;
};

}  // namespace

void serve_orders(const Assignment& assignment, std::uint32_t client, Channel& channel) {
  std::signal(kStopSignal, [](int) { stop_requested = 1; });
  // By default a sleep may end 50 us late.
  prctl(PR_SET_TIMERSLACK, 1);

  Update ready;
  ready.set_done(true);
  // A daemon's loss ends the test, even if another answers at the same address.
  ConnectOptions daemon = assignment.daemon;
  daemon.reconnect = false;
  auto connected = connect(daemon);
  std::optional<LiveMix> mix;
  const Status status =
      connected.ok()
          ? mix.emplace(assignment.job, *connected).set_up(assignment.mix, assignment.plan.warm_up > 0ns)
          : connected.status();
  if (status.ok()) {
    ready.set_device(fmt::format("{}: {}", connected->device().kind, connected->device().name));
  } else {
    describe_failure(status, *ready.mutable_fatal());
  }
  if (!channel.send(ready).ok() || !status.ok() || !mix) return;

  std::mt19937_64 random(client);
  for (Order order; channel.receive(order).ok();) {
    if (!Run(assignment, client, order, *connected, *mix, random, channel).perform().ok()) return;
  }
}

}  // namespace gantry::load

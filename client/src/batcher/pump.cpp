#include "client/src/batcher/pump.h"

#include <algorithm>
#include <cstring>

namespace gantry::detail {
namespace {

constexpr std::chrono::milliseconds kBetweenLoads{50};

bool means_lost_daemon(const Status& status) {
  return status.code() == Code::kUnavailable || status.code() == Code::kDataLoss;
}

// Saturates, so that a duration's max() means for ever.
template <typename Span>
TimePoint time_after(TimePoint start, Span span) {
  return span < std::chrono::duration_cast<Span>(TimePoint::max() - start) ? start + span : TimePoint::max();
}

}  // namespace

void BatchPump::run(const std::atomic<bool>& stopping, Duration spin) {
  inbox_.become_reader();
  for (TimePoint busy_at{}; !stopping.load();) {
    if (step()) {
      busy_at = Clock::now();
      // Callers read this flag, so it is written only when it changes.
      if (const bool yields = runner_->yields_to_crowd(); yields != yields_to_crowd()) yields_ = yields;
    } else if ((!yields_to_crowd() && Clock::now() - busy_at < spin) ||
               (flying_ != 0 && runner_->descriptor() < 0)) {
      relax();
    } else {
      inbox_.sleep(flying_ != 0 ? runner_->descriptor() : -1, due());
    }
  }
  while (flying_ != 0) land(runner_->wait(oldest_));
  inbox_.close(queue_);
  fail_queued(batcher_stopped());
  runner_.reset();
}

BatcherCounts BatchPump::counts() const {
  const std::scoped_lock lock(counts_mutex_);
  return counts_;
}

bool BatchPump::step() {
  if (flying_ == kBatchSlots) {
    land(runner_->wait(oldest_));
    return true;
  }
  inbox_.take(queue_);
  if (!queue_.empty() && due() <= Clock::now()) {
    trouble_.ok() ? launch() : load_again();
    return true;
  }
  const auto ending = flying_ != 0 ? runner_->poll(oldest_) : std::nullopt;
  if (ending) land(*ending);
  return ending.has_value();
}

TimePoint BatchPump::due() const {
  if (queue_.empty()) return TimePoint::max();
  if (!trouble_.ok()) return next_load_;
  return queue_.size() < options_.ladder.back() ? time_after(queue_.front()->queued, options_.linger)
                                                : TimePoint();
}

void BatchPump::launch() {
  GANTRY_CHECK(flying_ < kBatchSlots && trouble_.ok());
  const std::size_t count = std::min(queue_.size(), options_.ladder.back());
  const auto size = std::ranges::lower_bound(options_.ladder, count);
  const std::size_t slot = (oldest_ + flying_++) % kBatchSlots;
  Flight& flight = flights_[slot];
  const auto end = queue_.begin() + static_cast<std::ptrdiff_t>(count);
  flight.requests.assign(queue_.begin(), end);
  flight.size = *size;
  queue_.erase(queue_.begin(), end);

  // Neither zeros nor what an earlier batch left there need be a harmless input.
  std::byte* inputs = runner_->inputs(slot);
  for (std::size_t i = 0; i < flight.size; ++i)
    std::memcpy(inputs + i * row_.input, flight.requests[i < count ? i : 0]->input, row_.input);
  runner_->start(slot, size - options_.ladder.begin());
}

void BatchPump::land(const BatchRunner::Ending& ending) {
  if (ending.status.ok()) return answer_oldest(ending);

  // Nothing starts until the batch behind a failed one has ended too.
  std::vector<BatchRequest*> again;
  const auto settle = [&](const BatchRunner::Ending& each, bool behind_abort) {
    const bool lost = means_lost_daemon(each.status);
    if (lost) trouble_ = each.status;
    if (lost && !lost_at_) lost_at_ = Clock::now();
    // The daemon has retried the first to be aborted as often as it will. It never ran the one behind.
    const bool retry = lost ? patient() : behind_abort && each.status.code() == Code::kAborted;
    if (!retry) return answer_oldest(each);
    again.insert(again.end(), flights_[oldest_].requests.begin(), flights_[oldest_].requests.end());
    drop_oldest();
  };
  settle(ending, false);
  while (flying_ != 0) settle(runner_->wait(oldest_), ending.status.code() == Code::kAborted);
  queue_.insert(queue_.begin(), again.begin(), again.end());
}

void BatchPump::answer_oldest(const BatchRunner::Ending& ending) {
  const Flight& flight = flights_[oldest_];
  if (ending.status.ok()) {
    if (trouble_.ok()) lost_at_.reset();
    {
      const std::scoped_lock lock(counts_mutex_);
      ++counts_.batches;
      counts_.requests += flight.requests.size();
      counts_.padding += flight.size - flight.requests.size();
    }
    const std::byte* outputs = runner_->outputs(oldest_);
    for (std::size_t i = 0; i < flight.requests.size(); ++i)
      flight.requests[i]->finish(ending.status, outputs + i * row_.output, ending.generation);
  } else {
    for (BatchRequest* request : flight.requests) request->finish(ending.status, nullptr, 0);
  }
  drop_oldest();
}

void BatchPump::drop_oldest() {
  oldest_ = (oldest_ + 1) % kBatchSlots;
  --flying_;
}

void BatchPump::load_again() {
  GANTRY_CHECK(flying_ == 0);
  if (options_.connect.reconnect) trouble_ = runner_->load();
  next_load_ = Clock::now() + kBetweenLoads;
  if (!trouble_.ok() && !patient()) fail_queued(trouble_);
}

bool BatchPump::patient() const {
  return options_.connect.reconnect && lost_at_ && Clock::now() < time_after(*lost_at_, options_.patience);
}

void BatchPump::fail_queued(const Status& status) {
  for (BatchRequest* request : queue_) request->finish(status, nullptr, 0);
  queue_.clear();
}

}  // namespace gantry::detail

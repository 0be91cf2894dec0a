#include "server/worker/run/caller.h"

#include <cstring>

#include "common/check.h"
#include "common/errors.h"

namespace gantry::worker {

void Caller::add(std::uint64_t number, const wire::Request& request, TimePoint now) {
  wire::ReplyArea& state = ring_.state();
  if (calls_.empty()) state.calling.store(true, std::memory_order_relaxed);

  Call& call = calls_.emplace_back(Call{.caller = this,
                                        .number = number,
                                        .taken = now,
                                        .deadline = request.deadline,
                                        .high_priority = high_priority_});
  const bool whole = request.items().size() == sizeof call.item;
  if (whole) std::memcpy(static_cast<void*>(&call.item), request.items().data(), sizeof call.item);
  if (!whole || call.item.offset + call.item.room_bytes() > ring_.rows().size()) {
    call.failure = invalid("malformed ring entry: it is not one call whose rows fit the ring");
  } else {
    call.room = ring_.rows().data() + call.item.offset;
    __builtin_prefetch(call.room);
  }
  advance(now);
}

bool Caller::advance(TimePoint now) {
  const std::size_t before = admitted_;
  while (admitted_ < calls_.size() && admit(calls_[admitted_])) ++admitted_;
  const bool any_admitted = admitted_ != before;
  end_finished(now);
  const bool late = now >= due();
  if (late) expire(calls_.front(), now);
  board_.waker.flush();
  return any_admitted || late;
}

bool Caller::admit(Call& call) {
  if (!call.failure.ok()) return true;
  RowQueue* queue = board_.find(call.item.model);
  if (queue == nullptr && (!request_ || request_->ok())) {
    stop_waiting();
    request_ = board_.request(call.item.model);
    return false;
  }
  call.failure = queue != nullptr ? queue->check(call.item) : *request_;
  const bool runs = call.failure.ok() && call.item.rows > 0;
  if (runs && !may_run(call)) return false;
  stop_waiting();
  if (!runs) return true;

  ++board_.trials.admitted;
  board_.trials.running = call.number <= last_suspect_;
  Call* before = nullptr;
  for (std::size_t i = admitted_; i > 0 && before == nullptr; --i) {
    if (calls_[i - 1].queue == queue) before = &calls_[i - 1];
  }
  queue->add(call, before);
  return true;
}

bool Caller::may_run(const Call& call) {
  Trials& trials = board_.trials;
  if (call.number > last_suspect_) return !trials.under_way();
  if (!std::exchange(waits_for_trial_, true)) ++trials.suspects_waiting;
  return trials.is_clear() && !trials.sampling;
}

void Caller::stop_waiting() {
  request_.reset();
  if (std::exchange(waits_for_trial_, false)) --board_.trials.suspects_waiting;
}

// Counts an admitted call as having left the queues and the passes.
void Caller::release() {
  GANTRY_CHECK(board_.trials.admitted > 0);
  --board_.trials.admitted;
  board_.trials.running = false;
}

void Caller::fail(Call& call, const Status& reason) {
  if (call.failure.ok()) call.failure = reason;
  if (call.queue != nullptr) call.queue->remove(call);
}

// The supervisor takes the calls between the last that is done and this one for the suspects of a fault.
void Caller::mark_started(std::uint64_t number) {
  std::atomic<std::uint64_t>& started = ring_.state().started;
  if (started.load(std::memory_order_relaxed) < number) started.store(number, std::memory_order_release);
}

void Caller::begin(const Call& call, const std::string& model) {
  mark_started(call.number);
  if (trace_) [[unlikely]]
    trace_->called(call.number, model, call.item.rows);
}

void Caller::end_rows(Call& call, std::uint32_t rows, const Status& outcome, TimePoint now) {
  call.running_rows -= rows;
  if (!outcome.ok()) fail(call, outcome);
  if (!call.finished()) return;
  release();
  end_finished(now);
}

void Caller::expire(Call& call, TimePoint now) {
  if (admitted_ == 0) {
    stop_waiting();
    ++admitted_;
  } else {
    release();
  }
  fail(call, {Code::kDeadlineExceeded, "this call did not run: it had not started by its deadline"});
  end_finished(now);
}

void Caller::end_finished(TimePoint now) {
  const std::uint64_t before = last_done_;
  for (; admitted_ > 0 && calls_.front().finished(); calls_.pop_front(), --admitted_) {
    const Call& call = calls_.front();
    last_done_ = call.number;
    mark_started(last_done_);
    // The ring keeps room for a brief reply to every call in flight.
    if (!call.failure.ok()) ring_.reply_briefly(last_done_, call.failure);
    ++totals_.calls;
    totals_.rows += call.failure.ok() ? call.item.rows : 0;
    totals_.time += now - call.taken;
    if (trace_) [[unlikely]]
      trace_->answered(last_done_, call.failure.code(), now);
  }
  if (last_done_ == before) return;
  ring_.state().signals[wire::kDone].store(last_done_, std::memory_order_release);
  board_.waker.add(ring_.begin_waking_producer());
}

void Caller::withdraw(bool gone, TimePoint now) {
  stop_waiting();
  for (; !calls_.empty() && calls_.back().next_row == 0; calls_.pop_back()) {
    if (RowQueue* queue = calls_.back().queue) {
      queue->remove(calls_.back());
      release();
    }
  }
  admitted_ = calls_.size();
  if (!gone) return;
  for (Call& call : calls_) {
    if (call.queue == nullptr) continue;
    fail(call, {Code::kCancelled, "the client has gone"});
    if (call.finished()) release();
  }
  end_finished(now);
}

}  // namespace gantry::worker

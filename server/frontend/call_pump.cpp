#include "server/frontend/call_pump.h"

namespace gantry::frontend {
namespace {

// A turn of the loop visits every busy client, so with one event in each turn many clients would starve a
// queue.
constexpr int kEventsInTurn = 8;

}  // namespace

void CallPump::add(std::unique_ptr<grpc::ServerCompletionQueue> queue) {
  Queue& added = queues_.emplace_back();
  added.events = std::move(queue);
  added.sleeper = std::thread([this, &added] { sleep_on(added); });
}

void CallPump::sleep_on(Queue& queue) {
  void* tag = nullptr;
  for (bool ok = false;; queue.slept_on = false) {
    claim_.await_end();
    queue.slept_on = true;
    if (!queue.events->Next(&tag, &ok)) return;
    loop_.post([this, &queue, tag, ok] { deliver(queue, tag, ok); });
  }
}

void CallPump::note_request() {
  linger_.note_gap(Clock::now() - last_active_, !demand_.expired());
  poll_for(spin_);
}

TickAlarm::KeepPolling CallPump::polling_on_demand() {
  return [this] {
    std::shared_ptr<void> demand = demand_.lock();
    if (!demand) demand_ = demand = std::make_shared<bool>();
    start_polling();
    return demand;
  };
}

void CallPump::poll_for(Duration time) {
  if (spin_ == Duration()) return;
  last_active_ = Clock::now();
  poll_until_ = last_active_ + time;
  start_polling();
}

// The claim outlasts a short time of polling, since the sleepers wake whenever it could have run out.
void CallPump::start_polling() {
  claim_.extend(spin_);
  if (!std::exchange(spinning_, true)) loop_.post([this] { spin(); });
}

void CallPump::spin() {
  for (Queue& queue : queues_) {
    const gpr_timespec past = gpr_time_0(GPR_CLOCK_MONOTONIC);
    void* tag = nullptr;
    bool ok = false;
    if (queue.slept_on) {
      if (!std::exchange(queue.nudged, true)) queue.nudge.Set(queue.events.get(), past, &queue.nudge);
      continue;
    }
    for (int i = 0;
         i < kEventsInTurn && queue.events->AsyncNext(&tag, &ok, past) == grpc::CompletionQueue::GOT_EVENT;
         ++i)
      deliver(queue, tag, ok);
  }
  if (!demand_.expired()) claim_.extend(spin_);
  spinning_ = !demand_.expired() || Clock::now() < poll_until_;
  spinning_ ? loop_.post([this] { spin(); }) : claim_.end();
}

void CallPump::deliver(Queue& queue, void* tag, bool ok) {
  GANTRY_CHECK(thread_.is_current());
  if (tag == &queue.nudge) {
    queue.nudged = false;
    return;
  }
  // The operation is moved out first, since its callback may begin it again.
  const auto [call, then] = std::move(*static_cast<Call::Operation*>(tag));
  then(ok);
  if (--call->unfinished_ == 0) calls_.erase(call);
}

void CallPump::stop() {
  claim_.end();
  for (Queue& queue : queues_) {
    if (!queue.sleeper.joinable()) continue;
    queue.events->Shutdown();
    queue.sleeper.join();
  }
  calls_.clear();
}

}  // namespace gantry::frontend

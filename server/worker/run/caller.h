// One client's calls of models.
#pragma once

#include <deque>

#include "common/ring_consumer.h"
#include "server/worker/run/lane_trace.h"
#include "server/worker/run/switchboard.h"

namespace gantry::worker {

// Holds the calls that a lane has taken, puts each in its model's queue, and ends them in order, though their
// rows may run in any. The Lane owns it, and gives it calls only while no batch is in flight. Only the
// dispatch thread uses it, and no method waits.
class Caller {
 public:
  struct Totals {
    std::uint64_t calls = 0;
    std::uint64_t rows = 0;
    Duration time{};
  };

  // The calls up to `last_suspect` are suspects; see Trials. `trace` is the lane's, and may be null or
  // change.
  Caller(Switchboard& board, wire::RingConsumer& ring, const std::unique_ptr<LaneTrace>& trace,
         bool high_priority, std::uint64_t last_suspect)
      : board_(board),
        ring_(ring),
        trace_(trace),
        high_priority_(high_priority),
        last_suspect_(last_suspect) {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  // Takes a request that has the flag kCall. It trusts nothing in it.
  void add(std::uint64_t number, const wire::Request& request, TimePoint now);
  // Admits the calls that can go to a queue now, and expires the oldest if it is late. False if there was
  // nothing to do.
  bool step(TimePoint now) { return (admitted_ < calls_.size() || now >= due()) && advance(now); }
  // The time at which step() must be called even if nothing else happens.
  TimePoint due() const {
    return calls_.empty() || calls_.front().next_row != 0 ? TimePoint::max() : calls_.front().deadline;
  }
  // Gives back the latest calls of which no row has begun. They stay in the ring, for another worker. If the
  // client has `gone`, the rest of the other calls is dropped too.
  void withdraw(bool gone, TimePoint now);

  bool empty() const { return calls_.empty(); }
  // The numbers of the last call that was taken and of the last that has ended, or 0.
  std::uint64_t last_taken() const { return calls_.empty() ? last_done_ : calls_.back().number; }
  std::uint64_t last_done() const { return last_done_; }
  const Totals& totals() const { return totals_; }

  // A Pool calls the next three, and afterwards flushes the waker. Each of the last two may end
  // calls, and so destroy any of this caller's that has finished.

  // The call's first rows are about to run.
  void begin(const Call& call, const std::string& model);
  // The pass that had these rows has ended. With an error, the call fails.
  void end_rows(Call& call, std::uint32_t rows, const Status& outcome, TimePoint now);
  // The call has not begun by its deadline.
  void expire(Call& call, TimePoint now);

 private:
  bool advance(TimePoint now);
  // False if the call must wait, for its model or for a trial.
  bool admit(Call& call);
  bool may_run(const Call& call);
  void stop_waiting();
  void fail(Call& call, const Status& reason);
  void release();
  void mark_started(std::uint64_t number);
  void end_finished(TimePoint now);

  Switchboard& board_;
  wire::RingConsumer& ring_;
  const std::unique_ptr<LaneTrace>& trace_;
  bool high_priority_;
  std::uint64_t last_suspect_;

  std::deque<Call> calls_;
  std::size_t admitted_ = 0;  // So many of the first calls have gone to a queue, or have been refused.
  // What the first call that is not admitted waits for.
  Switchboard::Request request_;
  bool waits_for_trial_ = false;
  std::uint64_t last_done_ = 0;
  Totals totals_;
};

}  // namespace gantry::worker

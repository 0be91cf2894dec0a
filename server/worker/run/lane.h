// One client's way through the worker, from its ring to its stream.
#pragma once

#include "common/report_format.h"
#include "common/rhythm.h"
#include "server/worker/examine/diagnosis.h"
#include "server/worker/examine/examiner.h"
#include "server/worker/run/caller.h"
#include "server/worker/run/preparations.h"

namespace gantry::worker {

// What all lanes share. The Worker owns what it refers to.
struct Shared {
  device::Device& device;
  KernelCache& cache;
  MatmulCache& matmuls;
  Background& background;
  Switchboard& board;
  metrics::WorkerStats& stats;
  bool replay;
  std::size_t max_batch_items;
  Warn warn;
  // Tells the supervisor which item is running. Any thread may call it.
  std::function<void(protocol::Suspect)> tell_running = [](const protocol::Suspect& /*running*/) {};
};

// A client's ring and stream. The stream writes into the ring, so the stream is destroyed first.
struct Endpoint {
  wire::RingConsumer ring;
  std::unique_ptr<device::Stream> stream;
};

// Takes a client's batches from its ring, in order, has them planned against its Scope, and queues them on
// its stream. It passes calls of models to its Caller, and never has batches and calls under way together.
// The Dispatcher owns it. Only the dispatch thread uses it, and no method waits.
class Lane {
 public:
  struct Options {
    std::uint64_t client = 0;
    bool fallback = false;
    bool grpc = false;
    bool high_priority = false;
    std::uint64_t last_suspect = 0;  // See Caller.
    std::size_t own_items = 0;       // See Planner::Options. Only a station's lane has any.
    // A station's ring holds only a name for each batch. This gives the batch for a name, which must never
    // move or change.
    std::function<std::span<const std::byte>(std::span<const std::byte> name)> batch_named{};
    Examiner::Options examiner{};
  };

  struct Totals {
    std::uint64_t batches = 0;
    std::uint64_t launches = 0;
    std::uint64_t replays = 0;
    Duration batch_time{};
    Duration busy_time{};
    Duration age{};
    Caller::Totals calls{};
  };

  // The lane goes on from the ring's last finished batch, which an earlier worker may have run.
  Lane(const Shared& shared, Endpoint endpoint, const Options& options);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  // Notes finished batches, and does a bounded amount of new work. False if there was nothing to do.
  bool step(TimePoint now, bool hold_long_batches);
  // Whether step() would take a new batch. With `hold_long_batches`, a lane whose last batch was long takes
  // none.
  bool has_request(bool hold_long_batches) const;
  // Tells the client that the daemon is there; see ReplyArea::alive_at.
  void show_life(TimePoint now) const;
  // Brings what the next request will probably need back into the CPU's caches, which a sleep has emptied.
  void warm_up(TimePoint now);
  // Whether the latest request was a call, whose work is a station's.
  bool calls_models() const { return (request_.flags & wire::kCall) != 0; }

  std::uint64_t client() const { return client_; }
  bool high_priority() const { return high_priority_; }
  bool is_station() const { return is_station_; }
  const wire::RingConsumer& ring() const { return endpoint_.ring; }
  Scope& scope() { return scope_; }
  Replay& replay() { return replay_; }
  Examiner& examiner() { return examiner_; }
  // Takes a kernel or a buffer out of the scope, and drops the graphs that are bound to the buffer's memory.
  void forget(Handle handle);

  // Whether a batch has started and not ended.
  bool in_flight() const { return done_ != started_; }
  // Whether a batch or a call is under way, so that step() must be called without a doorbell.
  bool busy() const { return last_taken() != done_ || state_ != State::kIdle || preparations_.busy(); }
  // The time at which step() must be called even if nothing else happens: the deadline of what is waiting.
  TimePoint due() const {
    const bool is_next = state_ == State::kWaiting || (state_ == State::kHeld && last_taken() == done_);
    return is_next ? request_.deadline : caller_.due();
  }
  // How long the oldest batch in flight has been the oldest.
  Duration running_for(TimePoint now) const { return in_flight() ? now - running_since_ : Duration(); }
  // Whether a stall that began now would hold the other clients up noticeably.
  bool running_long(TimePoint now) const {
    return in_flight() && (was_long_ || now - running_since_ > kLongBatch);
  }
  // An error from either means that the device is lost. The first asks the driver; the second is what a step
  // found.
  Status health() const { return endpoint_.stream->health(); }
  const Status& fatal() const { return fatal_; }
  // Whether an examining thread has the stream. That thread sees a fault by itself, with its assert's text.
  bool is_examined() const { return state_ == State::kExamining; }
  // Call it once the device is lost. It gives the batch that the stream was running, if any, and sends a
  // checked client what that batch had printed.
  std::optional<RunningBatch> running_at_fault();

  // These run the task when that batch, or every batch and call that has started, is done, which may be at
  // once. A lane that closes first drops the task.
  void when_done(std::uint64_t batch, Task task) { after_end_.add(batch, done_, std::move(task)); }
  void after_work(Task task) { when_done(last_taken(), std::move(task)); }
  // Prepares the prepared batches again, and then runs the task. The dispatcher must be watching the lane.
  void prepare_again(Task then) { preparations_.renew_all(std::move(then)); }
  // After stop(), the lane takes no more batches or calls. Once none is in flight, close() gives up the
  // stream.
  void stop(bool client_gone = false);
  Endpoint close();

  Totals totals(TimePoint now) const;
  // Records the lane's batches in the area from now on. Null ends the trace.
  void trace_in(metrics::TraceArea* area);
  LaneTrace* trace() const { return trace_.get(); }

  // These are the dispatcher's notes on the lane.
  bool watched = false;
  TimePoint last_active{};  // When it last did something, or began to be watched.
  TimePoint last_step{};    // When it last did something.
  Rhythm rhythm;

 private:
  // What the lane is doing with the batch that it took last.
  enum class State : std::uint8_t {
    kIdle,
    kHeld,     // It waits for those before it; see must_hold().
    kWaiting,  // Its executable is waiting.
    kQueuing,
    kBuildingGraph,
    kExamining
  };
  // A batch that runs for longer holds up a stall noticeably.
  static constexpr Duration kLongBatch = std::chrono::milliseconds(2);

  struct Flight {
    TimePoint taken{};
    std::uint64_t queued_after = 0;
  };

  // The number of the last batch that has started, or of the last call that the caller was given.
  std::uint64_t last_taken() const { return std::max(started_, caller_.last_taken()); }
  bool must_hold() const;
  bool yields_to_trial() const { return shared_.board.trials.under_way() && !is_station_; }
  bool collect_calls();
  bool collect(TimePoint now);
  bool has_room() const;
  void take(TimePoint now);
  void admit(TimePoint now);
  void follow_plan(TimePoint now);
  void start(TimePoint now);
  void queue_slice();
  void examine(TimePoint now);
  void end_examination(const Status& outcome);
  void write_findings(v1::Findings findings);
  void refuse(const Status& reason, TimePoint now);
  void expire(TimePoint now);
  void abort(const Status& cause, std::string_view context = "the batch may have partly run");
  void succeed(bool replayed);
  void write_report(bool replayed);
  bool renew_preparations();
  void finish();

  Shared shared_;
  Endpoint endpoint_;
  std::uint64_t client_;
  bool high_priority_;
  bool is_station_;
  std::size_t own_items_;
  decltype(Options::batch_named) batch_named_;
  metrics::WorkerStats::ByTransport& transport_;
  Scope scope_;
  Executables executables_;
  Planner planner_;
  Replay replay_;
  Preparations preparations_;
  Examiner examiner_;
  std::shared_ptr<Examination> examination_;  // That of the batch that started last, until it has ended.
  std::optional<Status> outcome_;             // What its run gave, until step() has seen that.
  // The batch that was taken last, and its executable, or null until the planner has seen those items.
  Executable* current_ = nullptr;
  wire::Request request_;
  Status malformed_;  // What was wrong with its slot, if anything.
  wire::ReportWriter report_;
  std::vector<Generation> batch_generations_;  // As they were when the current batch was planned.

  State state_ = State::kIdle;
  bool stopped_ = false;
  std::size_t next_op_ = 0;
  std::uint64_t done_;
  std::uint64_t started_;
  // The driver operations that have been queued: so far, and by the end of the last finished batch.
  std::uint64_t queued_ = 0;
  std::uint64_t finished_ = 0;
  std::array<Flight, wire::kSlots> flights_{};
  TimePoint running_since_{};
  bool was_long_ = false;
  DeferredTasks after_end_;
  Status fatal_;
  TimePoint made_ = Clock::now();
  Totals totals_;
  std::unique_ptr<LaneTrace> trace_;
  Caller caller_;
};

}  // namespace gantry::worker

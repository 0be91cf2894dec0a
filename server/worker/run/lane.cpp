#include "server/worker/run/lane.h"

namespace gantry::worker {
namespace {

// A stream holds about 1,000 operations, and a call on a full one would block every client.
constexpr std::uint64_t kMaxQueued = 512;
// A long batch is queued in slices, so that other clients get their turn between them.
constexpr std::size_t kSlice = 64;
// A long batch reports its progress this often, so that queuing can go on before the batch ends.
constexpr std::size_t kProgressEvery = 4 * kSlice;
// A replay counts as its number of operations, up to this.
constexpr std::size_t kReplayWeight = 32;
// A stall lasts no longer than this, unless it waits for a batch.
constexpr Duration kLongestStall = std::chrono::milliseconds(15);

Purpose purpose_of(const wire::Request& request) {
  if ((request.flags & wire::kSpecialize) != 0) return Purpose::kSpecialize;
  return (request.flags & wire::kPrepare) != 0 ? Purpose::kPrepare : Purpose::kRun;
}

}  // namespace

Lane::Lane(const Shared& shared, Endpoint endpoint, const Options& options)
    : shared_(shared),
      endpoint_(std::move(endpoint)),
      client_(options.client),
      high_priority_(options.high_priority),
      is_station_(options.own_items != 0),
      own_items_(options.own_items),
      batch_named_(options.batch_named),
      transport_(shared.stats.transports[options.grpc ? 1 : 0]),
      planner_(shared.device.info(), scope_, Resolver(shared.cache, shared.stats, options.client),
               shared.matmuls,
               {options.fallback, shared.max_batch_items, options.own_items, batch_named_ != nullptr}),
      replay_(executables_, shared.device, shared.background, shared.stats, shared.warn,
              [this](Task task) { after_work(std::move(task)); }),
      preparations_(executables_, planner_, shared.replay ? &replay_ : nullptr, ring().state(), !is_station_),
      examiner_(shared.device, options.examiner),
      done_(ring().done()),
      started_(done_),
      caller_(shared.board, endpoint_.ring, trace_, options.high_priority, options.last_suspect) {
  ring().state().signals[wire::kProgress] = 0;
}

void Lane::forget(Handle handle) {
  examiner_.forget(handle);
  if (const auto memory = scope_.remove(handle))
    replay_.drop_if([&](const Recording& recording) { return recording.is_bound_to(*memory); });
}

bool Lane::step(TimePoint now, bool hold_long_batches) {
  GANTRY_CHECK(shared_.background.is_dispatch_thread());
  bool collected = collect(now);
  if (caller_.last_taken() > done_) {
    collected = caller_.step(now);
    collected |= collect_calls();
  }
  if (state_ == State::kIdle && renew_preparations()) return true;
  if (state_ == State::kIdle && has_request(hold_long_batches)) {
    take(now);
  } else if (state_ == State::kHeld && !must_hold()) {
    admit(now);
  } else if (state_ == State::kWaiting && now >= request_.deadline) {
    current_->stop_waiting();
    expire(now);
  } else if (state_ == State::kWaiting && current_->wait.is_over() && !yields_to_trial()) {
    planner_.plan(*current_, purpose_of(request_), started_ + 1);
    follow_plan(now);
  } else if (state_ == State::kQueuing && has_room()) {
    queue_slice();
  } else if (state_ == State::kBuildingGraph && !replay_.building()) {
    finish();
  } else if (state_ == State::kExamining && outcome_) {
    end_examination(*std::exchange(outcome_, std::nullopt));
  } else {
    return collected;
  }
  return true;
}

bool Lane::renew_preparations() {
  if (!preparations_.any_due()) return preparations_.run_tasks();
  if (stopped_ || !preparations_.renew_next(started_ + 1)) return false;
  current_ = nullptr;
  return true;
}

bool Lane::has_request(bool hold_long_batches) const {
  return ring().can_take(last_taken() + 1) && state_ == State::kIdle && !stopped_ &&
         !(hold_long_batches && was_long_) && last_taken() - done_ < wire::kSlots && has_room();
}

bool Lane::has_room() const {
  return queued_ - finished_ < kMaxQueued ||
         queued_ - ring().state().signals[wire::kProgress].load(std::memory_order_relaxed) < kMaxQueued;
}

bool Lane::collect(TimePoint now) {
  if (!in_flight()) return false;
  // A stray kernel can write anything into the ring's count of finished batches.
  const std::uint64_t done = std::min(ring().done(), started_);
  if (done <= done_) return false;
  shared_.board.waker.add(ring().begin_waking_producer());
  shared_.board.waker.flush(shared_.board.crowd.is_crowded());
  // A short batch can take as long as a stall that holds it up. Taking it for long would hold the lane back
  // through all the stalls that follow.
  const Duration ran = now - running_since_;
  if (ran > kLongestStall || !shared_.background.has_stalled_since(running_since_))
    was_long_ = ran > kLongBatch;
  totals_.busy_time += now - std::exchange(running_since_, now);
  while (done_ < done) {
    const Duration time = now - flights_[++done_ % wire::kSlots].taken;
    transport_.batch_duration.observe(time);
    ++totals_.batches;
    totals_.batch_time += time;
    if (trace_) [[unlikely]]
      trace_->ended(done_, now);
  }
  finished_ = flights_[done_ % wire::kSlots].queued_after;
  after_end_.run_through(done_);
  return true;
}

bool Lane::collect_calls() {
  if (caller_.last_done() <= done_) return false;
  started_ = done_ = caller_.last_done();
  after_end_.run_through(done_);
  return true;
}

void Lane::take(TimePoint now) {
  const std::uint64_t number = last_taken() + 1;
  flights_[number % wire::kSlots].taken = now;
  if (trace_) [[unlikely]]
    trace_->taken(ring(), number, Clock::now());
  if (Status status = ring().take(number, request_); !status.ok()) [[unlikely]] {
    malformed_ = std::move(status);
    request_.flags = 0;
    request_.deadline = TimePoint::max();
  }
  if (!request_.repeats()) current_ = nullptr;
  state_ = State::kHeld;
  if (!must_hold()) admit(now);
  // The client reads this line while it spins, so it is written only when it changes.
  std::atomic<std::uint32_t>& told = ring().state().busy_clients;
  if (const std::uint32_t busy = shared_.board.crowd.busy_clients();
      busy != told.load(std::memory_order_relaxed))
    told.store(busy, std::memory_order_relaxed);
}

void Lane::show_life(TimePoint now) const {
  ring().state().alive_at.store(std::chrono::nanoseconds(now.time_since_epoch()).count(),
                                std::memory_order_relaxed);
}

// It goes the way of the latest batch again, up to the launch. That changes only counts of recent use.
void Lane::warm_up(TimePoint now) {
  show_life(now);
  if (busy() || stopped_ || calls_models()) return;
  Executable* latest = executables_.find([](const Executable& /*each*/) { return true; });
  const bool repeats = latest != nullptr && latest->recording && planner_.is_current(latest->plan);
  if (repeats && !is_station_) {
    static_cast<void>(ring().take(last_taken(), request_));
    planner_.executable_for(latest->batch, Purpose::kRun, started_ + 1, executables_);
  }
  endpoint_.stream->warm_up(repeats ? replay_.graph_for(*latest) : nullptr);
}

// A call waits for the batches before it, and a batch for the calls and for any trial. A batch with a
// deadline also waits for the batches, since on the stream it could not be dropped.
bool Lane::must_hold() const {
  if ((request_.flags & wire::kCall) != 0) return in_flight();
  return caller_.last_taken() > done_ || (request_.deadline != TimePoint::max() && in_flight()) ||
         (yields_to_trial() && Clock::now() < request_.deadline);
}

void Lane::admit(TimePoint now) {
  if (!malformed_.ok()) [[unlikely]]
    return refuse(std::exchange(malformed_, {}), now);
  if ((request_.flags & wire::kCall) != 0) {
    state_ = State::kIdle;
    return caller_.add(last_taken() + 1, request_, now);
  }
  // `now` may be from before the batch came.
  if (request_.deadline != TimePoint::max() && Clock::now() >= request_.deadline) return expire(now);
  const std::uint64_t aborted = ring().state().aborted.load(std::memory_order_relaxed);
  if (request_.seen_abort < aborted) {
    return refuse(
        error(Code::kAborted,
              "this batch did not run: it was queued behind batch {}, which was aborted or dropped", aborted),
        now);
  }
  std::span<const std::byte> batch = request_.items();
  // The planner knows these two kinds of batch by their address. In a crowd, their bytes would have to come
  // from main memory.
  if (batch_named_) {
    batch = batch_named_(batch);
  } else if (current_ != nullptr) {
    batch = current_->batch;
  }
  current_ = &planner_.executable_for(batch, purpose_of(request_), started_ + 1, executables_);
  follow_plan(now);
}

// Does what the current executable's state calls for, just after it has been planned.
void Lane::follow_plan(TimePoint now) {
  const Plan& plan = current_->plan;
  GANTRY_CHECK(current_->state != Executable::State::kUnplanned);
  if (current_->state == Executable::State::kFailed) return refuse(current_->failure, now);
  if (current_->state == Executable::State::kWaiting) {
    state_ = State::kWaiting;
    if (trace_) trace_->missed();
    return;
  }
  if (trace_) [[unlikely]]
    trace_->resolved(plan, request_.flags);
  start(now);
  batch_generations_ = scope_.generations();
  if ((request_.flags & wire::kPrepare) != 0) {
    preparations_.add(*current_);
    planner_.count_uses(plan, false);
    write_report(false);
    state_ = State::kBuildingGraph;
    return;
  }
  if (((request_.flags & wire::kProfile) != 0 || examiner_.takes_all(now)) &&
      purpose_of(request_) == Purpose::kRun) [[unlikely]] {
    examine(now);
  } else if (device::Graph* graph = shared_.replay ? replay_.graph_for(*current_) : nullptr) {
    if (const Status status = endpoint_.stream->replay(*graph); !status.ok()) return abort(status);
    queued_ += std::min(plan.ops.size(), kReplayWeight);
    succeed(true);
  } else {
    state_ = State::kQueuing;
    next_op_ = 0;
    queue_slice();
  }
  // This cannot wait for the last slice: a kernel that is defined meanwhile can move the sites.
  planner_.count_uses(plan, true);
}

void Lane::start(TimePoint now) {
  GANTRY_CHECK(started_ - done_ < wire::kSlots);
  if (!in_flight()) running_since_ = now;
  ring().state().calling.store(false, std::memory_order_relaxed);
  ring().state().started.store(++started_, std::memory_order_release);
}

void Lane::queue_slice() {
  const std::vector<device::Op>& ops = current_->plan.ops;
  if (next_op_ > 0 && next_op_ % kProgressEvery == 0) {
    if (const Status status = endpoint_.stream->signal(wire::kProgress, ++queued_); !status.ok())
      return abort(status);
  }
  for (const std::size_t end = std::min(ops.size(), next_op_ + kSlice); next_op_ < end;
       ++next_op_, ++queued_) {
    if (const Status status = endpoint_.stream->run(ops[next_op_]); !status.ok()) return abort(status);
  }
  if (next_op_ == ops.size()) succeed(false);
}

// The lane takes no other batch meanwhile, and is not destroyed while a batch is in flight.
void Lane::examine(TimePoint now) {
  state_ = State::kExamining;
  protocol::Suspect batch;
  batch.set_client(client_);
  batch.set_batch(started_);
  const auto on_item = [tell = shared_.tell_running, batch](const ItemFacts& item) mutable {
    batch.set_what(item.label());
    tell(batch);
  };
  examination_ = examiner_.begin(*current_, scope_, started_,
                                 {.one_at_a_time = examiner_.takes_all(now),
                                  .profile = (request_.flags & wire::kProfile) != 0,
                                  .on_item = on_item});
  shared_.background.on_examining_thread(
      [examination = examination_, &stream = *endpoint_.stream] { return examination->run(stream); },
      [this](const Status& outcome) { outcome_ = outcome; });
}

void Lane::end_examination(const Status& outcome) {
  fatal_ = outcome.ok() ? Status() : health();
  if (!fatal_.ok()) return;
  if (trace_) trace_->profiled(examination_->findings(), examination_->ended());
  write_findings(std::move(examination_->findings()));
  if (outcome.ok()) {
    succeed(false);
  } else if (outcome.code() == Code::kAborted) {
    abort(outcome, "a check has failed");
  } else {
    abort(outcome);
  }
  examination_.reset();
}

void Lane::write_findings(v1::Findings findings) {
  if (examiner_.checks()) findings.set_printed(console::take_printed());
  if (findings.ByteSizeLong() == 0) return;
  endpoint_.ring.reply_findings(
      started_,
      encode_within(std::move(findings), wire::RingConsumer::room_for_findings(current_->batch.size())));
}

std::optional<RunningBatch> Lane::running_at_fault() {
  RunningBatch running{
      .client = client_, .number = ring().done() + 1, .faulted_launch = endpoint_.stream->faulted_launch()};
  if (examination_ && running.number == started_) {
    running.running_item = examination_->running_item();
    write_findings({});
  }
  wire::Request request;
  if (!in_flight() || running.number > started_ || !ring().take(running.number, request).ok())
    return std::nullopt;
  running.items = describe_items(batch_named_ ? batch_named_(request.items()) : request.items(), scope_,
                                 running.number, own_items_);
  // The client may have written over the batch since the lane took it.
  if (running.running_item >= running.items.size()) running.running_item.reset();
  return running;
}

void Lane::refuse(const Status& reason, TimePoint now) {
  start(now);
  if (trace_) trace_->failed(reason.code());
  endpoint_.ring.reply(started_, reason);
  finish();
}

void Lane::expire(TimePoint now) {
  std::atomic<std::uint64_t>& aborted = ring().state().aborted;
  if (request_.seen_abort >= aborted.load(std::memory_order_relaxed))
    aborted.store(started_ + 1, std::memory_order_relaxed);
  shared_.stats.expired.add();
  refuse({Code::kDeadlineExceeded, "this batch did not run: it had not started by its deadline"}, now);
}

void Lane::abort(const Status& cause, std::string_view context) {
  fatal_ = health();
  if (!fatal_.ok()) return;
  if (trace_) trace_->failed(Code::kAborted);
  ring().state().aborted.store(started_, std::memory_order_relaxed);
  endpoint_.ring.reply(started_, error(Code::kAborted, "{}: {}", context, cause.message()));
  finish();
}

void Lane::succeed(bool replayed) {
  const Plan& plan = current_->plan;
  shared_.stats.pdl_dropped.add(plan.pdl_dropped);
  shared_.stats.replays.add(replayed ? 1 : 0);
  transport_.launches.add(plan.kernels);
  write_report(replayed);
  finish();
  totals_.launches += plan.kernels;
  totals_.replays += replayed ? 1 : 0;
  if (trace_ && replayed) [[unlikely]]
    trace_->replayed();
  if (plan.pdl_dropped == 0) return;
  for (const Plan::Launch& launch : plan.launches) {
    if (launch.pdl_drops != nullptr) ++*launch.pdl_drops;
  }
}

void Lane::write_report(bool replayed) {
  shared_.stats.of(Resolution::kSite).count.add(current_->plan.site_hits);
  const bool asked = (request_.flags & wire::kReport) != 0;
  if (!asked && batch_generations_.empty()) return;
  report_.start(replayed, batch_generations_);
  for (const Plan::Launch& launch :
       asked ? std::span(current_->plan.launches) : std::span<const Plan::Launch>()) {
    const std::vector<Param>& params = launch.variant->program->signature.params();
    report_.add_launch(launch.resolved, launch.pdl && !examination_, params.size());
    for (std::size_t i = 0; i < params.size(); ++i) {
      report_.add_hint(params[i].has_hint() ? std::optional(launch.variant->specialization.hint(i))
                                            : std::nullopt);
    }
  }
  endpoint_.ring.reply(started_, report_.bytes());
}

void Lane::finish() {
  state_ = State::kIdle;
  flights_[started_ % wire::kSlots].queued_after = ++queued_;
  if (Status status = endpoint_.stream->signal(wire::kDone, started_); !status.ok())
    fatal_ = std::move(status);
  if (trace_) [[unlikely]]
    trace_->launched();
}

Lane::Totals Lane::totals(TimePoint now) const {
  Totals totals = totals_;
  totals.age = now - made_;
  totals.calls = caller_.totals();
  if (in_flight()) totals.busy_time += now - running_since_;
  return totals;
}

void Lane::trace_in(metrics::TraceArea* area) {
  trace_ = area != nullptr ? std::make_unique<LaneTrace>(*area, client_) : nullptr;
}

void Lane::stop(bool client_gone) {
  stopped_ = true;
  caller_.withdraw(client_gone, Clock::now());
  if (state_ == State::kWaiting || state_ == State::kHeld) state_ = State::kIdle;
}

Endpoint Lane::close() {
  GANTRY_CHECK(!in_flight() && caller_.empty());
  replay_.drop_if([](const Recording& /*recording*/) { return true; });
  endpoint_.stream->close();
  return std::move(endpoint_);
}

}  // namespace gantry::worker

#include "server/worker/models/pool.h"

namespace gantry::worker {
namespace {

// A pass starts only while the loads of those that run add up to less than one of these. A few callers are
// best served at once, even if their passes then slow each other. A crowd is better off with fewer and larger
// passes.
constexpr double kFullLoad = 2.1;
constexpr double kFullLoadInACrowd = 1.5;
// The waker gets a pass's callers in groups of this many, so that it works while the others are answered.
constexpr std::size_t kCallersInAGroup = 4;

RowQueue::Form form_of_calls(const std::string& name, const v1::Model& model) {
  RowQueue::Form form{name, model::row_bytes(model.inputs()), model::row_bytes(model.outputs()), {}};
  for (const v1::ModelSize& size : model.sizes()) form.sizes.push_back(size.rows());
  return form;
}

double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Pool::Pool(const std::string& name, const Blueprint& blueprint, std::deque<Station>& stations,
           const protocol::SizeTimes& times, Switchboard& board)
    : queue_(form_of_calls(name, blueprint.model)),
      choice_(times),
      sizes_in_place_(times.sizes_in_place()),
      board_(board),
      rows_in_a_step_(rows_in_a_step(blueprint.model)) {
  for (Station& station : stations) passes_.push_back({station});
}

bool Pool::step(TimePoint now) {
  if (idle()) return false;
  bool progress = false;
  for (Pass& pass : passes_) {
    if (pass.state == Pass::State::kRunning && !pass.station.busy()) note_end(pass, now);
    if (!pass.is_copying()) continue;
    pass.state == Pass::State::kGathering ? gather(pass, now) : scatter(pass, now);
    progress = true;
  }
  board_.waker.flush();
  // Callers that have just been answered may be back already, so the lanes get a turn before a pass starts.
  // In a crowd that turn is long, and those callers have yet to wake.
  const bool lanes_go_first =
      progress && (!board_.crowd.is_crowded() || std::ranges::any_of(passes_, &Pass::is_copying));
  if (lanes_go_first || !may_start()) return progress;
  start(*std::ranges::find(passes_, Pass::State::kFree, &Pass::state), now);
  board_.waker.flush();
  return true;
}

bool Pool::may_start() const {
  if (queue_.empty() || active_ == passes_.size()) return false;
  double load = 0;
  for (const Pass& pass : passes_) load += pass.state == Pass::State::kRunning ? choice_.load(pass.size) : 0;
  return load < (board_.crowd.is_crowded() ? kFullLoadInACrowd : kFullLoad) || queue_.next().high_priority;
}

void Pool::start(Pass& pass, TimePoint now) {
  const std::uint32_t pinned = queue_.next().item.size;
  pass.size = pinned != 0 ? choice_.index_of(pinned) : choice_.for_rows(queue_.free_rows());
  pass.pieces.clear();
  pass.rows = queue_.take(choice_.rows(pass.size), rows_in_a_step_, Clock::now(), pass.pieces, expired_);
  for (Call* call : expired_) call->caller->expire(*call, now);
  expired_.clear();
  if (pass.rows == 0) return;

  TimePoint oldest = now;
  for (const Piece& piece : pass.pieces) {
    oldest = std::min(oldest, piece.call->taken);
    if (piece.first_row != 0) continue;
    stats_->queue_time.observe(now - piece.call->taken);
    piece.call->caller->begin(*piece.call, queue_.name());
  }
  totals_.set_queue_seconds(totals_.queue_seconds() + in_seconds(now - oldest));
  ++active_;
  pass.state = Pass::State::kGathering;
  pass.padded = pass.rows;
  pass.copied = 0;
  gather(pass, now);
}

void Pool::gather(Pass& pass, TimePoint now) {
  Staging& staging = pass.station.staging();
  for (std::uint32_t rows = 0; pass.copied < pass.pieces.size(); ++pass.copied) {
    if (rows >= rows_in_a_step_) return;
    Piece& piece = pass.pieces[pass.copied];
    rows += piece.rows;
    if (const Status status = staging.gather(piece); !status.ok()) {
      Call& call = *std::exchange(piece.call, nullptr);
      call.caller->end_rows(call, piece.rows, status, now);
    }
  }
  if (std::ranges::none_of(pass.pieces, &Piece::call)) {
    pass.state = Pass::State::kFree;
    --active_;
    return;
  }
  const std::uint32_t size = choice_.rows(pass.size);
  const std::uint32_t first_to_pad = pass.padded;
  pass.padded += std::min(size - pass.padded, rows_in_a_step_);
  staging.put_sample(first_to_pad, pass.padded);
  if (pass.padded < size) return;
  if (LaneTrace* trace = pass.station.lane().trace()) trace->label_next(queue_.name(), pass.rows, size);
  pass.state = Pass::State::kRunning;
  pass.launched = now;
  const Access access = pass.size < sizes_in_place_ ? Access::kInPlace : Access::kCopied;
  const bool had_room = pass.station.submit(pass.size, access);
  GANTRY_CHECK(had_room);
  if (access == Access::kInPlace) staging.forget_sample(size);
}

void Pool::note_end(Pass& pass, TimePoint now) {
  pass.state = Pass::State::kScattering;
  pass.copied = 0;
  pass.outcome = pass.station.outcome();
  if (!pass.outcome.ok()) return;
  std::uint32_t rows = 0;
  for (const Piece& piece : pass.pieces) rows += piece.call != nullptr ? piece.rows : 0;
  const std::uint32_t padding = choice_.rows(pass.size) - rows;
  stats_->rows.add(rows);
  stats_->passes.add();
  stats_->padding_rows.add(padding);
  stats_->pass_time.observe(now - pass.launched);
  totals_.set_rows(totals_.rows() + rows);
  totals_.set_passes(totals_.passes() + 1);
  totals_.set_padding_rows(totals_.padding_rows() + padding);
  totals_.set_pass_seconds(totals_.pass_seconds() + in_seconds(now - pass.launched));
}

void Pool::scatter(Pass& pass, TimePoint now) {
  for (std::uint32_t rows = 0; pass.copied < pass.pieces.size(); ++pass.copied) {
    if (rows >= rows_in_a_step_) return;
    const Piece& piece = pass.pieces[pass.copied];
    if (piece.call == nullptr) continue;
    rows += piece.rows;
    if (pass.outcome.ok()) pass.station.staging().scatter(piece, generation_);
    piece.call->caller->end_rows(*piece.call, piece.rows, pass.outcome, now);
    if ((pass.copied + 1) % kCallersInAGroup == 0) board_.waker.flush(true);
  }
  pass.state = Pass::State::kFree;
  --active_;
}

}  // namespace gantry::worker

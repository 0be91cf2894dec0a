#include "server/worker/models/rehearsal.h"

namespace gantry::worker {
namespace {

// A time is the least of its rounds, since the first is cold and other clients' work can delay any.
// The two kinds of access take turns, since the GPU's clock rises while they are timed.
constexpr int kTurnsAlone = 4;
constexpr int kRoundsInATurn = 3;
constexpr int kRoundsTogether = 3;
// Each station runs this many passes in a round together, so that the device is full for most of it.
constexpr int kPassesInARow = 2;
// A size whose passes take this long is timed just once in each way.
constexpr double kSlowSeconds = 0.02;
// Times differ by this factor by chance. Within it, rows in place win, since they take fewer launches.
constexpr double kTie = 1.01;

double least_time(double before, double now) { return before == 0 ? now : std::min(before, now); }

}  // namespace

Rehearsal::Rehearsal(const Blueprint& blueprint, std::deque<Station>& stations,
                     const protocol::LoadModel& request, std::uint64_t number, metrics::Count& sampling,
                     Trials& trials)
    : blueprint_(blueprint),
      stations_(stations),
      number_(number),
      sampling_(sampling),
      trials_(trials),
      is_suspect_(request.is_suspect()) {
  if (request.times().sizes_in_place() == 0 || blueprint.allows_in_place()) times_ = request.times();
  plan_rounds(request.has_passed() ? 1 : blueprint.sizes());
}

void Rehearsal::plan_rounds(std::size_t sizes_to_check) {
  measures_ = times_.sizes().empty();
  rounds_.clear();
  for (std::size_t size = 0; size < blueprint_.sizes(); ++size) rounds_.push_back({Kind::kPrepare, size});
  for (std::size_t size = 0; size < sizes_to_check && !measures_; ++size)
    rounds_.push_back({Kind::kAlone, size});
  for (std::size_t size = 0; size < blueprint_.sizes() && measures_; ++size) {
    times_.add_sizes()->set_rows(blueprint_.rows(size));
    rounds_.insert(rounds_.end(), {{Kind::kAlone, size}, {Kind::kPrepareInPlace, size}});
    for (int turn = 0; turn < kTurnsAlone; ++turn) {
      for (const Kind kind : {Kind::kAlone, Kind::kAloneInPlace})
        rounds_.insert(rounds_.end(), kRoundsInATurn, {kind, size});
    }
    rounds_.insert(rounds_.end(), kRoundsTogether, {Kind::kTogether, size});
  }
  if (!blueprint_.allows_in_place()) stop_trying_in_place();
}

void Rehearsal::stop_trying_in_place() {
  in_place_seconds_ = 0;
  std::erase_if(rounds_, [](const Round& each) {
    return each.kind == Kind::kPrepareInPlace || each.kind == Kind::kAloneInPlace;
  });
}

std::size_t Rehearsal::stations_in(const Round& round) const {
  return round.kind == Kind::kAlone || round.kind == Kind::kAloneInPlace ? 1 : stations_.size();
}

std::size_t Rehearsal::size_at(const Round& round, std::size_t station) const {
  return round.kind == Kind::kPrepare ? (round.size + station) % blueprint_.sizes() : round.size;
}

bool Rehearsal::runs_in_place(const Round& round, std::size_t size) const {
  return round.kind == Kind::kPrepareInPlace || round.kind == Kind::kAloneInPlace ||
         size < times_.sizes_in_place();
}

bool Rehearsal::step() {
  if (to_prepare_ > 0) {
    submit(rounds_.front(), stations_in(rounds_.front()) - to_prepare_--);
    return true;
  }
  if (outcome_ || std::ranges::any_of(stations_, &Station::busy)) return false;
  if (passes_ > 0) {
    if (checked_ == 0 && checked_rows_ == 0) ended_ = Clock::now();
    const Round round = rounds_.front();
    if (!check_some_rows(round) || ++checked_ < stations_in(round)) return true;
    checked_ = 0;
    rounds_.pop_front();
    const std::chrono::duration<double> took = ended_ - began_;
    const Status status = end_round(round, std::exchange(first_failure_, {}),
                                    took.count() / static_cast<double>(std::exchange(passes_, 0)));
    if (status.ok() && !rounds_.empty()) return true;
    outcome_ = status;
    if (on_trial_) --trials_.suspects_waiting;
    if (sampling_.get() == number_) sampling_.set(0);
    trials_.sampling = sampling_.get() != 0;
    return true;
  }
  // One model runs its sample at a time, so that a fault is blamed on the right one.
  if (rounds_.front().kind != Kind::kPrepare) {
    if (sampling_.get() != 0 && sampling_.get() != number_) return false;
    if (is_suspect_ && !std::exchange(on_trial_, true)) ++trials_.suspects_waiting;
    if (on_trial_ ? !trials_.is_clear() : trials_.running) return false;
    sampling_.set(number_);
    trials_.sampling = true;
  }
  begin_round();
  return true;
}

void Rehearsal::begin_round() {
  const Round round = rounds_.front();
  v1::SizeTime& time = *times_.mutable_sizes(static_cast<int>(round.size));
  if (round.kind == Kind::kTogether && time.shared_seconds() == 0) {
    const bool is_faster = in_place_seconds_ != 0 && in_place_seconds_ <= kTie * time.seconds();
    if (is_faster) times_.set_sizes_in_place(round.size + 1);
    is_faster ? time.set_seconds(std::exchange(in_place_seconds_, 0)) : stop_trying_in_place();
  }

  began_ = Clock::now();
  if (round.prepares()) {
    to_prepare_ = stations_in(round);
    return;
  }
  for (int left = round.kind == Kind::kTogether && time.seconds() < kSlowSeconds ? kPassesInARow : 1;
       left > 0; --left) {
    for (std::size_t i = 0; i < stations_in(round); ++i) submit(round, i);
  }
}

void Rehearsal::submit(const Round& round, std::size_t station) {
  const std::size_t size = size_at(round, station);
  const Access access = runs_in_place(round, size) ? Access::kInPlace : Access::kCopied;
  passes_ += stations_[station].submit(size, access, round.prepares() ? wire::kPrepare : 0U) ? 1 : 0;
}

Status Rehearsal::end_round(const Round& round, Status status, double seconds) {
  // Items that write to their inputs would spoil the sample, which pads every pass.
  const auto fails_in_place = [&] {
    const bool ran_in_place = !round.prepares() && runs_in_place(round, round.size);
    return (ran_in_place && stations_.front().staging().restore_sample(blueprint_.rows(round.size))) ||
           !status.ok();
  };
  if (round.kind == Kind::kPrepareInPlace || round.kind == Kind::kAloneInPlace) {
    if (fails_in_place()) {
      stop_trying_in_place();
      return {};
    }
  } else if (!measures_ && times_.sizes_in_place() != 0 && fails_in_place()) {
    // The times came from a model that differs from this one after all.
    times_.Clear();
    plan_rounds(0);
    return {};
  }
  if (status.ok() && measures_) note_time(round, std::max(seconds, 1e-9));
  return status;
}

bool Rehearsal::check_some_rows(const Round& round) {
  const bool ran = !round.prepares();
  const std::uint32_t rows = blueprint_.rows(size_at(round, checked_));
  const std::uint32_t end = ran ? std::min(rows, checked_rows_ + rows_in_a_step(blueprint_.model)) : rows;
  Status status = stations_[checked_].outcome();
  if (status.ok() && ran) status = stations_[checked_].staging().check_answer(checked_rows_, end);
  if (first_failure_.ok()) first_failure_ = within(fmt::format("size {}", rows), status);
  checked_rows_ = status.ok() && end < rows ? end : 0;
  return checked_rows_ == 0;
}

void Rehearsal::note_time(const Round& round, double seconds) {
  v1::SizeTime& time = *times_.mutable_sizes(static_cast<int>(round.size));
  if (round.kind == Kind::kAlone) time.set_seconds(least_time(time.seconds(), seconds));
  if (round.kind == Kind::kAloneInPlace) in_place_seconds_ = least_time(in_place_seconds_, seconds);
  if (round.kind == Kind::kTogether) time.set_shared_seconds(least_time(time.shared_seconds(), seconds));
  if (round.kind != Kind::kPrepare && time.seconds() >= kSlowSeconds)
    std::erase_if(rounds_,
                  [&](const Round& each) { return each.kind == round.kind && each.size == round.size; });
}

}  // namespace gantry::worker

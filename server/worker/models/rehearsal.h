// What a model goes through before it serves.
#pragma once

#include <deque>
#include <optional>

#include "server/worker/models/station.h"

namespace gantry::worker {

// Prepares every size on every station, runs the sample, and measures how long passes take. From the smallest
// size up, it also tries the rows in place, for as long as that is faster. It goes in *rounds*, each of which
// begins when the one before has ended on all stations. A LoadedModel owns it, and only the dispatch thread
// uses it.
class Rehearsal {
 public:
  // If the request has times, it measures nothing. It then runs the sample once at each size, or only at the
  // smallest if the sample has passed before. `number` is the loaded model's, and is in `sampling` while the
  // sample runs.
  Rehearsal(const Blueprint& blueprint, std::deque<Station>& stations, const protocol::LoadModel& request,
            std::uint64_t number, metrics::Count& sampling, Trials& trials);

  // Goes on with the round, if it can. Planning a large batch and checking a large answer take long, so a
  // step plans for one station only, or checks some of its rows. False if there was nothing to do.
  bool step();
  // Whether the next step plans a batch, which takes long.
  bool prepares_next() const { return to_prepare_ > 0; }
  // Whether the times were measured here, as they are for code that is new.
  bool has_measured() const { return measures_; }
  // It is empty until the rehearsal is over, and then no station is busy.
  const std::optional<Status>& outcome() const { return outcome_; }
  const protocol::SizeTimes& times() const { return times_; }

 private:
  enum class Kind : std::uint8_t {
    kPrepare,         // Each station prepares another size, so that their kernels compile side by side.
    kAlone,           // One station runs the sample.
    kPrepareInPlace,  // This kind and the next try the rows in place, before that is chosen.
    kAloneInPlace,
    kTogether  // All stations run the sample.
  };
  struct Round {
    Kind kind;
    std::size_t size;

    bool prepares() const { return kind == Kind::kPrepare || kind == Kind::kPrepareInPlace; }
  };

  void plan_rounds(std::size_t sizes_to_check);
  bool runs_in_place(const Round& round, std::size_t size) const;
  std::size_t stations_in(const Round& round) const;
  std::size_t size_at(const Round& round, std::size_t station) const;
  void begin_round();
  void submit(const Round& round, std::size_t station);
  // Checks the next rows of the station with the index `checked_`, and gives true if those were its last.
  bool check_some_rows(const Round& round);
  Status end_round(const Round& round, Status status, double seconds);
  void note_time(const Round& round, double seconds);
  void stop_trying_in_place();

  const Blueprint& blueprint_;
  std::deque<Station>& stations_;
  std::uint64_t number_;
  metrics::Count& sampling_;
  Trials& trials_;
  bool is_suspect_;
  bool on_trial_ = false;
  bool measures_ = false;
  protocol::SizeTimes times_;

  std::deque<Round> rounds_;  // The first is under way if `passes_` is above 0.
  std::size_t passes_ = 0;
  std::size_t to_prepare_ = 0;      // The stations that have yet to be given that round's batch to prepare.
  std::size_t checked_ = 0;         // The stations whose part in it has been checked.
  std::uint32_t checked_rows_ = 0;  // Of the next station.
  Status first_failure_;            // Of all that has been checked.
  TimePoint began_{};
  TimePoint ended_{};
  double in_place_seconds_ = 0;  // The best for the size that is being timed, or 0.
  std::optional<Status> outcome_;
};

}  // namespace gantry::worker

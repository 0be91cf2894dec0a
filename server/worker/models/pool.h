// Runs many callers' rows as one pass.
#pragma once

#include <deque>

#include "server/worker/models/size_choice.h"
#include "server/worker/models/station.h"

namespace gantry::worker {

// Takes what waits in one model's queue, with no timer, and runs it on the model's stations. A LoadedModel
// owns it, and only the dispatch thread uses it.
//
// A pass starts as soon as rows wait and the running passes leave the device some room. So a few callers each
// get a small pass at once, while many fill the device, and their rows then collect into larger passes by
// themselves. Rows of high priority need only a free station.
class Pool {
 public:
  Pool(const std::string& name, const Blueprint& blueprint, std::deque<Station>& stations,
       const protocol::SizeTimes& times, Switchboard& board);

  RowQueue& queue() { return queue_; }
  // Call this before any call is put in the queue.
  void serve_as(std::uint64_t generation, metrics::ModelStats& stats) {
    generation_ = generation;
    stats_ = &stats;
  }

  // Answers the passes that have ended, and starts one. It copies a bounded number of bytes, so that a large
  // pass holds no other client up. False if there was nothing to do.
  bool step(TimePoint now);
  // Whether no row waits or runs.
  bool idle() const { return active_ == 0 && queue_.empty(); }
  const v1::ModelTotals& totals() const { return totals_; }

 private:
  // What one station is doing.
  struct Pass {
    enum class State : std::uint8_t { kFree, kGathering, kRunning, kScattering };

    Station& station;
    State state = State::kFree;
    std::size_t size = 0;  // An index.
    std::uint32_t rows = 0;
    std::uint32_t padded = 0;  // The row up to which the padding is in place.
    std::vector<Piece> pieces{};
    std::size_t copied = 0;  // The pieces that have been gathered, or scattered.
    TimePoint launched{};
    Status outcome{};

    bool is_copying() const { return state == State::kGathering || state == State::kScattering; }
  };

  bool may_start() const;
  void start(Pass& pass, TimePoint now);
  void gather(Pass& pass, TimePoint now);
  void note_end(Pass& pass, TimePoint now);
  void scatter(Pass& pass, TimePoint now);

  RowQueue queue_;
  SizeChoice choice_;
  std::size_t sizes_in_place_;
  Switchboard& board_;
  metrics::ModelStats* stats_ = nullptr;
  std::uint32_t rows_in_a_step_;
  std::uint64_t generation_ = 0;
  std::vector<Pass> passes_;
  std::size_t active_ = 0;  // The passes that are not free.
  std::vector<Call*> expired_;
  v1::ModelTotals totals_;
};

}  // namespace gantry::worker

// The host memory through which one station's rows go in and out.
#pragma once

#include <span>
#include <vector>

#include "common/model/rules.h"
#include "server/protocol/model_layout.h"
#include "server/worker/models/output_watch.h"
#include "server/worker/run/row_queue.h"

namespace gantry::worker {

// How many of a model's rows the dispatch thread copies or checks in one step, so that a large pass holds no
// other client up.
std::uint32_t rows_in_a_step(const v1::Model& model);

// Copies rows between callers' memory and the pinned memory that a pass reads and writes. No caller can reach
// that memory, so a row stays as it was when its range was checked. A Station owns it. One thread at a time
// uses it, and never while the station's pass runs.
//
// The CPU makes these copies, not a kernel. So callers' memory need not be pinned, which would stall the GPU
// whenever a caller comes or goes, and a wrong range is found before anything is launched.
class Staging {
 public:
  // Fills every row of the inputs with the sample. `memory` has the layout's staging bytes, and outlives
  // this.
  Staging(const v1::Model& model, const protocol::ModelLayout& layout, std::byte* memory);

  // Copies a piece's inputs to their place. If one is out of range, the sample takes the piece's place.
  Status gather(const Piece& piece);
  // Puts the sample in the rows from `first` up to `end`, so that no pass runs what an earlier one left
  // there.
  void put_sample(std::uint32_t first, std::uint32_t end);
  // Notes that a pass which used these first rows in place may have changed them.
  void forget_sample(std::uint32_t rows) { std::fill_n(holds_sample_.begin(), rows, false); }
  // Copies a piece's outputs to its caller, with the generation.
  void scatter(const Piece& piece, std::uint64_t generation) const;
  // Has the watch mark and watch the outputs of a pass of that many rows.
  void watch_outputs(std::uint32_t rows, OutputWatch& watch) const;

  // After a pass of the sample alone: gives FAILED_PRECONDITION unless each row from `first` up to `end` has
  // the sample's answer. The first row must be checked before any other.
  Status check_answer(std::uint32_t first, std::uint32_t end) const;
  // After such a pass in place: mends the rows of the inputs that it has changed, and gives true if there
  // were any.
  bool restore_sample(std::uint32_t rows);

 private:
  struct Column {
    std::string name;
    ScalarType type;
    std::uint64_t row_bytes;
    std::byte* rows;
    std::string sample;
    model::RangeCheck range;
  };

  Status check_row(const Column& output, std::uint32_t row) const;

  std::vector<Column> inputs_;
  std::vector<Column> outputs_;
  double tolerance_;
  std::vector<bool> holds_sample_;  // For each row.
};

}  // namespace gantry::worker

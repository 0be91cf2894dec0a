// Where a batcher's batches run: the daemon, or a stand-in for a test or a baseline.
//
// Each of the two slots has room for the top rung, and holds one batch at a time. Batches end in the order in
// which they started. One thread at a time uses a runner.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "gantry/batcher.h"

namespace gantry::detail {

inline constexpr std::size_t kBatchSlots = 2;

class BatchRunner {
 public:
  struct Ending {
    Status status{};
    std::uint64_t generation = 0;
  };

  virtual ~BatchRunner() = default;

  // Comes first, and again after UNAVAILABLE or DATA_LOSS, with no batch in flight. The rest need it to
  // succeed.
  virtual Status load() = 0;
  virtual std::byte* inputs(std::size_t slot) = 0;
  virtual const std::byte* outputs(std::size_t slot) = 0;
  // `step` is an index into the ladder.
  virtual void start(std::size_t slot, std::size_t step) = 0;
  virtual std::optional<Ending> poll(std::size_t slot) = 0;
  virtual Ending wait(std::size_t slot) = 0;
  // Becomes readable when a batch ends after a poll() that gave nothing. With -1 the queue keeps polling.
  virtual int descriptor() = 0;
};

// Checks the options, loads the runner and starts the thread.
Result<std::unique_ptr<BatchQueue>> start_batch_queue(const BatcherOptions& options,
                                                      std::unique_ptr<BatchRunner> runner, RowBytes row);

}  // namespace gantry::detail

// Where a batcher's batches run: the daemon, or a stand-in for a test or a baseline. The batcher's pump owns
// the runner, and one thread at a time uses it.
//
// Each of the two slots has room for the largest batch size, and holds one batch at a time. Batches end in
// the order in which they started.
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

  // Sets everything up. It is called first, and again after UNAVAILABLE or DATA_LOSS, with no batch in
  // flight. The other methods may be called only after it has succeeded.
  virtual Status load() = 0;
  virtual std::byte* inputs(std::size_t slot) = 0;
  virtual const std::byte* outputs(std::size_t slot) = 0;
  // Starts a batch on the slot's inputs. `step` is the index of its size in BatcherOptions::ladder.
  virtual void start(std::size_t slot, std::size_t step) = 0;
  // Gives nothing while the slot's batch has not ended.
  virtual std::optional<Ending> poll(std::size_t slot) = 0;
  virtual Ending wait(std::size_t slot) = 0;
  // Gives a descriptor that becomes readable when a batch ends after a poll() that gave nothing. With -1 the
  // pump keeps polling.
  virtual int descriptor() = 0;
  // Whether spinning would keep other clients from their CPUs. This may also be called after a failed load().
  virtual bool yields_to_crowd() const { return false; }
};

// Checks the options, loads the runner and starts the thread.
Result<std::unique_ptr<BatchQueue>> start_batch_queue(const BatcherOptions& options,
                                                      std::unique_ptr<BatchRunner> runner, RowBytes row);

}  // namespace gantry::detail

// Runs a batcher's batches in the daemon. Each slot has its own host buffers, and a prepared batch of each
// size.
#include <array>

#include "client/src/access.h"
#include "client/src/batcher/runner.h"
#include "client/src/client_state.h"
#include "common/errors.h"

namespace gantry::detail {
namespace {

class DaemonRunner final : public BatchRunner {
 public:
  DaemonRunner(BatcherOptions options, LoadModel load, RowBytes row)
      : options_(std::move(options)), load_(std::move(load)), row_(row) {
    // Every buffer is lost with the daemon, so load() starts over on a new connection.
    options_.connect.reconnect = false;
  }

  Status load() override {
    loaded_.reset();
    auto client = connect(options_.connect);
    GANTRY_TRY(client);
    auto loaded = std::make_unique<Loaded>(Loaded{std::move(client).value()});
    GANTRY_TRY(move_into(loaded->model, load_(loaded->client)));
    if (loaded->model == nullptr) return invalid("the batcher's load function gave no model");
    for (Slot& slot : loaded->slots) GANTRY_TRY(add_host_buffers(loaded->client, slot));
    GANTRY_TRY(build_batches(*loaded));
    loaded_ = std::move(loaded);
    return {};
  }

  std::byte* inputs(std::size_t slot) override { return loaded_->slots[slot].inputs.span().data(); }
  const std::byte* outputs(std::size_t slot) override { return loaded_->slots[slot].outputs.span().data(); }

  void start(std::size_t slot, std::size_t step) override {
    Slot& used = loaded_->slots[slot];
    used.ticket = loaded_->client.submit(used.batches[step], {.safe_to_retry = true});
  }

  std::optional<Ending> poll(std::size_t slot) override {
    return loaded_->slots[slot].ticket->poll() ? std::optional(wait(slot)) : std::nullopt;
  }

  Ending wait(std::size_t slot) override {
    Ticket& ticket = *loaded_->slots[slot].ticket;
    const Published* weights = loaded_->model->weights();
    return {ticket.wait(), weights != nullptr ? ticket.generation(*weights) : 0};
  }

  int descriptor() override { return loaded_->client.descriptor(); }
  bool yields_to_crowd() const override {
    return loaded_ && Access::state(loaded_->client)->yields_to_crowd();
  }

 private:
  struct Slot {
    HostBuffer<std::byte> inputs, outputs;
    std::vector<Batch> batches;
    std::optional<Ticket> ticket;
  };
  struct Loaded {
    Client client;
    std::unique_ptr<BatchModel> model{};
    std::array<Slot, kBatchSlots> slots{};
  };

  Status add_host_buffers(Client& client, Slot& slot) const {
    const std::size_t top = options_.ladder.back();
    const auto make = [&](std::size_t bytes) {
      return client.host_buffer<std::byte>(top > SIZE_MAX / bytes ? SIZE_MAX : top * bytes);
    };
    GANTRY_TRY(move_into(slot.inputs, make(row_.input)));
    return move_into(slot.outputs, make(row_.output));
  }

  Status build_batches(Loaded& loaded) const {
    const auto add = [&](Batch& batch, std::size_t size, const Slot& slot) {
      loaded.model->add(batch, size, slot.inputs.view(0, size * row_.input),
                        slot.outputs.view(0, size * row_.output));
    };
    // The variants of one batch compile side by side. An error shows again below, where it is told with its
    // batch size.
    Batch all_sizes;
    for (const std::size_t size : options_.ladder) add(all_sizes, size, loaded.slots.front());
    static_cast<void>(loaded.client.specialize(all_sizes).wait());

    for (Slot& slot : loaded.slots) {
      for (const std::size_t size : options_.ladder) {
        add(slot.batches.emplace_back(), size, slot);
        if (const Status status = loaded.client.prepare(slot.batches.back()).wait(); !status.ok())
          return within(fmt::format("batch size {}", size), status);
      }
    }
    return {};
  }

  BatcherOptions options_;
  LoadModel load_;
  RowBytes row_;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace

Result<std::unique_ptr<BatchQueue>> BatchQueue::start(const BatcherOptions& options, LoadModel load,
                                                      RowBytes row) {
  if (!load) return invalid("a batcher needs a function that loads its model");
  return start_batch_queue(options, std::make_unique<DaemonRunner>(options, std::move(load), row), row);
}

}  // namespace gantry::detail

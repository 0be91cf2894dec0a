#include "client/job/loaded_model.h"

#include "common/batch_reader.h"
#include "common/model/rules.h"
#include "common/renumbering.h"
#include "common/text.h"

namespace gantry::job {

LoadedModel::LoadedModel(Client& client, const model::File& file)
    : client_(client), file_(file), kernels_(detail::Access::state(client), file) {}

Status LoadedModel::load() {
  GANTRY_TRY(move_into(kernel_handles_, kernels_.define_all()));
  for (const v1::ModelBuffer& buffer : file_.model().buffers()) {
    GANTRY_TRY(within(fmt::format("buffer '{}'", printable(buffer.name())),
                      move_into(buffers_.emplace_back(), client_.buffer<std::byte>(buffer.size()))));
  }
  return write_weights();
}

Status LoadedModel::write_weights() {
  return file_.read_weights([&](std::uint64_t start, std::span<const std::byte> piece) -> Status {
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const v1::ModelBuffer& buffer = file_.model().buffers(static_cast<int>(i));
      const std::uint64_t first = std::max(start, buffer.weights_offset());
      const std::uint64_t end = std::min(start + piece.size(), buffer.weights_offset() + buffer.size());
      if (buffer.has_weights_offset() && first < end)
        GANTRY_TRY(client_.write(buffers_[i].view(first - buffer.weights_offset()),
                                 piece.subspan(first - start, end - first)));
    }
    return {};
  });
}

Result<Batch> LoadedModel::pass(const v1::ModelSize& size) {
  for (const v1::ModelTensor& input : file_.model().inputs()) {
    const std::string row = model::sample_row(input);
    std::string rows;
    for (std::uint32_t i = 0; i < size.rows(); ++i) rows += row;
    GANTRY_TRY(client_.write(buffers_.at(input.buffer()).view(input.offset()), rows));
  }
  // The model's handles are 1 plus an index. The daemon validates the rest, as it does for any batch.
  const auto to_kernel = [this](std::uint64_t& handle) {
    if (handle - 1 >= kernel_handles_.size()) return invalid("the model has no such kernel");
    handle = kernel_handles_[handle - 1];
    return Status();
  };
  const auto to_buffer = [this](std::uint64_t& handle) {
    if (handle - 1 >= buffers_.size()) return invalid("the model has no such buffer");
    handle = BufferView(buffers_[handle - 1]).handle;
    return Status();
  };
  std::string items;
  GANTRY_TRY(wire::append_renumbered(bytes_of(size.items()), {to_kernel, to_buffer}, items));
  Batch batch;
  auto& state = detail::Access::state(batch) = std::make_unique<detail::BatchState>();
  state->writer.add_encoded(bytes_of(items));
  for (wire::BatchReader reader(state->writer.bytes()); !reader.at_end(); ++state->items)
    reader.next([](const auto& /*item*/) {});
  return batch;
}

}  // namespace gantry::job

#include "client/job/loaded_model.h"

#include "common/batch_reader.h"
#include "common/model/rules.h"
#include "common/text.h"

namespace gantry::job {
namespace {

// Adds a model's items to a batch, with a client's handles in place of the model's, which are 1 plus an
// index. The daemon validates the rest, as it does for any batch.
class ItemCopier {
 public:
  ItemCopier(std::span<const std::uint64_t> kernels, std::span<const Buffer<std::byte>> buffers,
             wire::BatchWriter& writer)
      : kernels_(kernels), buffers_(buffers), writer_(writer) {}

  Status add(const wire::Launch& launch) {
    if (launch.item.kernel - 1 >= kernels_.size()) return invalid("the model has no such kernel");
    const std::size_t position = writer_.add_launch(0, launch.item.arg_count);
    wire::LaunchItem& item = writer_.launch(position) = launch.item;
    item.kernel = kernels_[launch.item.kernel - 1];
    item.data_bytes = 0;
    std::ranges::transform(launch.args_and_relocations(), writer_.args(position), [&](wire::Argument arg) {
      if (arg.names_buffer()) arg.buffer = own({arg.buffer}).buffer;
      return arg;
    });
    writer_.add_data(position, launch.data);
    return outcome_;
  }

  Status add(const wire::CopyItem& copy) {
    writer_.add_copy(own(copy.from), own(copy.to), copy.size);
    return outcome_;
  }

  Status add(const wire::FillItem& fill) {
    const auto pattern = std::as_bytes(std::span(&fill.pattern, 1));
    if (fill.width > pattern.size()) return add(wire::Malformed{});
    GANTRY_TRY(writer_.add_fill(own(fill.to), fill.size, pattern.first(fill.width)));
    return outcome_;
  }

  Status add(wire::MatmulItem product) {
    for (wire::Place* place : {&product.a.place, &product.b.place, &product.out.place, &product.bias})
      *place = own(*place);
    writer_.add_matmul(product);
    return outcome_;
  }

  Status add(const wire::Addresses& addresses) {
    std::ranges::transform(addresses.targets,
                           writer_.add_addresses(own(addresses.item.to), addresses.item.count).begin(),
                           [this](wire::Place target) { return own(target); });
    return outcome_;
  }

  static Status add(wire::Malformed /*item*/) { return invalid("it is malformed"); }

 private:
  // A buffer that the model lacks sets `outcome_`.
  wire::Place own(wire::Place place) {
    if (place.buffer > buffers_.size()) outcome_ = invalid("the model has no such buffer");
    if (place.buffer == 0 || !outcome_.ok()) return {0, place.offset};
    return {BufferView(buffers_[place.buffer - 1]).handle, place.offset};
  }

  std::span<const std::uint64_t> kernels_;
  std::span<const Buffer<std::byte>> buffers_;
  wire::BatchWriter& writer_;
  Status outcome_;
};

}  // namespace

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
  Batch batch;
  auto& state = detail::Access::state(batch) = std::make_unique<detail::BatchState>();
  ItemCopier copier(kernel_handles_, buffers_, state->writer);
  for (wire::BatchReader reader(bytes_of(size.items())); !reader.at_end(); ++state->items)
    GANTRY_TRY(within(fmt::format("item {}", state->items),
                      reader.next([&](const auto& item) { return copier.add(item); })));
  return batch;
}

}  // namespace gantry::job

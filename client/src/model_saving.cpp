#include "client/src/model_saving.h"

#include <algorithm>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/handle_numbers.h"
#include "client/src/holdings.h"
#include "client/src/kernel_message.h"
#include "common/model/rules.h"
#include "common/renumbering.h"
#include "common/tensor_size.h"
#include "common/text.h"

namespace gantry {
namespace detail {
namespace {

// A model file's contents while they are put together. Kernels and buffers are numbered as they are met.
class ModelDraft {
 public:
  explicit ModelDraft(const ModelParts& parts) : parts_(parts) {}

  Status add(const ModelSpec& spec) {
    v1::Model& model = *contents_.mutable_model();
    model.set_tolerance(spec.tolerance);
    const std::uint32_t most_rows = spec.sizes.empty() ? 0 : spec.sizes.rbegin()->first;
    for (const ModelPort& port : spec.inputs)
      GANTRY_TRY(add_port("input", port, most_rows, *model.add_inputs()));
    for (const ModelPort& port : spec.outputs)
      GANTRY_TRY(add_port("output", port, most_rows, *model.add_outputs()));
    for (const auto& [rows, batch] : spec.sizes) {
      v1::ModelSize& size = *model.add_sizes();
      size.set_rows(rows);
      GANTRY_TRY(within(fmt::format("size {}", rows), add_items(batch, *size.mutable_items())));
    }
    return {};
  }

  Status save(const std::filesystem::path& path) const {
    return model::save(path, contents_, [&](const model::WeightsSink& sink) -> Status {
      for (std::size_t i = 0; i < buffers_.size(); ++i) {
        if (!buffers_[i].read) continue;
        const std::uint64_t start = contents_.model().buffers(static_cast<int>(i)).weights_offset();
        GANTRY_TRY(buffers_[i].read([&](std::uint64_t offset, std::span<const std::byte> piece) {
          return sink(start + offset, piece);
        }));
      }
      return {};
    });
  }

 private:
  Status add_port(std::string_view what, const ModelPort& port, std::uint32_t most_rows,
                  v1::ModelTensor& tensor) {
    const auto& [name, type, shape, range] = port.tensor;
    if (!is_utf8(name)) return invalid("an {}'s name must be UTF-8", what);
    const std::string context = fmt::format("{} '{}'", what, printable(name));
    const auto row_bytes = tensor_size(type, shape);
    GANTRY_TRY(within(context, row_bytes.status()));
    if (port.rows.handle == 0)
      return invalid("{}: its buffer was never created, or has been moved from", context);
    if (most_rows != 0 && port.rows.size / most_rows < *row_bytes) {
      return invalid("{}: its {} bytes have no room for {} rows of {} bytes", context, port.rows.size,
                     most_rows, *row_bytes);
    }
    std::uint64_t handle = port.rows.handle;
    GANTRY_TRY(within(context, buffer_numbers_.renumber(handle)));
    tensor.set_name(name);
    tensor.set_type(std::string(to_string(type)));
    tensor.mutable_shape()->Add(shape.begin(), shape.end());
    if (range) {
      tensor.set_min(range->min);
      tensor.set_max(range->max);
    }
    tensor.set_sample(std::string(text_of(port.sample)));
    tensor.set_buffer(handle - 1);
    tensor.set_offset(port.rows.offset);
    return {};
  }

  // Appends the batch's items to `out`, with the model's handles in place of the batch's.
  Status add_items(const Batch& batch, std::string& out) {
    const auto& state = Access::state(batch);
    if (!state) return {};
    GANTRY_TRY(state->mistake);
    return wire::append_renumbered(state->writer.bytes(),
                                   {kernel_numbers_.renumberer(), buffer_numbers_.renumberer(),
                                    std::bind_front(&ModelDraft::renumber_written, this)},
                                   out);
  }

  Status renumber_written(std::uint64_t& handle) {
    GANTRY_TRY(buffer_numbers_.renumber(handle));
    const SavedBuffer& buffer = buffers_.at(handle - 1);
    if (!buffer.read) return {};
    return invalid("it writes to buffer '{}', which holds weights, and a model's weights are read-only",
                   printable(buffer.name));
  }

  Status add_kernel(std::uint64_t handle) {
    auto kernel = parts_.kernel(handle);
    GANTRY_TRY(kernel);
    model::add_kernel(contents_, std::move(*kernel));
    return {};
  }

  Status add_buffer(std::uint64_t handle) {
    SavedBuffer buffer;
    GANTRY_TRY(move_into(buffer, parts_.buffer(handle)));
    v1::Model& model = *contents_.mutable_model();
    v1::ModelBuffer& added = *model.add_buffers();
    added.set_name(buffer.name);
    added.set_size(buffer.size);
    if (buffer.read) {
      added.set_weights_offset((model.weights_bytes() + kTensorAlignment - 1) / kTensorAlignment *
                               kTensorAlignment);
      model.set_weights_bytes(added.weights_offset() + buffer.size);
    }
    buffers_.push_back(std::move(buffer));
    return {};
  }

  const ModelParts& parts_;
  v1::ModelContents contents_;
  std::vector<SavedBuffer> buffers_;
  // A handle's number is its handle in the model.
  HandleNumbers kernel_numbers_{std::bind_front(&ModelDraft::add_kernel, this)};
  HandleNumbers buffer_numbers_{std::bind_front(&ModelDraft::add_buffer, this)};
};

Result<SavedBuffer> buffer_of(Client& client, const ModelSpec& spec, std::uint64_t handle) {
  const auto held = held_buffer(*Access::state(client), handle);
  GANTRY_TRY(held);
  if (held->host) {
    return invalid(
        "a model cannot use a host buffer. Make it with buffer(), and leave out the copies to and from the "
        "host: the daemon moves the rows");
  }
  const auto read = [&client, handle](const model::WeightsSink& sink) {
    return read_one_generation(client, {&handle, 1}, [&] { return read_in_pieces(client, handle, sink); });
  };
  if (held->published) return SavedBuffer{held->published->name(), held->size, read};
  const auto listed = std::ranges::find(spec.weights, handle, &BufferView::handle);
  if (listed == spec.weights.end()) return SavedBuffer{"scratch", held->size};
  return SavedBuffer{fmt::format("weights[{}]", listed - spec.weights.begin()), held->size, read};
}

// A model's buffers lie elsewhere in each pass, so no address that an earlier batch stored is of use.
Status check_model_addresses(ClientState& client, const Batch& batch) {
  const auto& state = Access::state(batch);
  if (!state || !state->mistake.ok() || client.address_tables().empty()) return {};
  AddressTables tables = client.address_tables();
  tables.recheck();
  return tables.follow(state->writer.bytes(), [](std::uint64_t /*handle*/) {
    return AddressTables::Lifetime{.brief_as = "a model's buffer"};
  });
}

}  // namespace

Status save_model(const std::filesystem::path& path, const ModelSpec& spec, const ModelParts& parts) {
  ModelDraft draft(parts);
  GANTRY_TRY(draft.add(spec));
  return draft.save(path);
}

}  // namespace detail

Status Client::save_model(const std::string& path, const ModelSpec& spec) {
  const auto kernel = [&](std::uint64_t handle) -> Result<v1::KernelDefinition> {
    const auto definition = detail::held_kernel(*state_, handle);
    GANTRY_TRY(definition);
    return **definition;
  };
  const auto buffer = [&](std::uint64_t handle) { return detail::buffer_of(*this, spec, handle); };
  // A buffer that is listed by mistake would leave the real one to be taken for scratch memory.
  for (std::size_t i = 0; i < spec.weights.size(); ++i)
    GANTRY_TRY(within(fmt::format("weights[{}]", i), buffer(spec.weights[i].handle).status()));
  for (const auto& [rows, batch] : spec.sizes)
    GANTRY_TRY(within(fmt::format("size {}", rows), detail::check_model_addresses(*state_, batch)));
  return detail::save_model(path, spec, {kernel, buffer});
}

}  // namespace gantry

#include "server/worker/models/blueprint.h"

#include <map>

#include "common/batch_writer.h"
#include "common/renumbering.h"
#include "common/text.h"

namespace gantry::worker {
namespace {

// Gives the items with other handles for some buffers. Malformed items stay as they are, for the planner to
// refuse.
std::vector<std::byte> with_handles(std::span<const std::byte> items,
                                    const std::map<std::uint64_t, std::uint64_t>& names) {
  const auto keep = [](std::uint64_t& /*handle*/) { return Status(); };
  const auto rename = [&](std::uint64_t& handle) {
    if (names.contains(handle)) handle = names.at(handle);
    return Status();
  };
  std::string renamed;
  if (wire::append_renumbered(items, {keep, rename}, renamed).ok()) items = bytes_of(renamed);
  return {items.begin(), items.end()};
}

}  // namespace

Blueprint::Blueprint(const protocol::LoadModel& request)
    : model(request.model()), layout(model), weights_(request.weights().address()) {
  for (int i = 0; i < model.inputs_size(); ++i) ports_.push_back({model.inputs(i), layout.inputs[i]});
  for (int i = 0; i < model.outputs_size(); ++i) ports_.push_back({model.outputs(i), layout.outputs[i]});
  for (const v1::ModelSize& size : model.sizes()) copied_.push_back(with_copies(size));
  add_in_place_batches();
}

std::vector<std::byte> Blueprint::with_copies(const v1::ModelSize& size) const {
  wire::BatchWriter in;
  wire::BatchWriter out;
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    const auto& [tensor, offset] = ports_[i];
    const wire::Place on_host{staging_handle(), offset};
    const wire::Place on_device{tensor.buffer() + std::uint64_t{1}, tensor.offset()};
    const std::uint64_t bytes = size.rows() * model::row_bytes(tensor);
    i < layout.inputs.size() ? in.add_copy(on_host, on_device, bytes)
                             : out.add_copy(on_device, on_host, bytes);
  }
  std::vector<std::byte> batch;
  for (const auto part : {in.bytes(), bytes_of(size.items()), out.bytes()})
    batch.insert(batch.end(), part.begin(), part.end());
  return batch;
}

void Blueprint::add_in_place_batches() {
  std::map<std::uint64_t, std::uint64_t> names;
  for (const Port& port : ports_) {
    const std::uint64_t own = staging_handle() + 1 + names.size();
    const bool is_whole = model.buffers(static_cast<int>(port.tensor.buffer())).size() ==
                          rows(sizes() - 1) * model::row_bytes(port.tensor);
    if (!is_whole || !names.try_emplace(port.tensor.buffer() + std::uint64_t{1}, own).second) return;
  }
  for (const v1::ModelSize& size : model.sizes())
    in_place_.push_back(with_handles(bytes_of(size.items()), names));
}

std::vector<Blueprint::Buffer> Blueprint::buffers_at(const protocol::StationMemory& addresses) const {
  std::vector<Buffer> buffers;
  for (const v1::ModelBuffer& buffer : model.buffers()) {
    const device::Address base = buffer.has_weights_offset() ? weights_ : addresses.scratch().address();
    buffers.push_back({base + layout.buffers[buffers.size()], buffer.size(), buffer.has_weights_offset()});
  }
  const device::Address staging = addresses.staging().address();
  buffers.push_back({staging, layout.staging_bytes, false});
  for (const auto& [tensor, offset] : ports_)
    buffers.push_back({staging + offset, rows(sizes() - 1) * model::row_bytes(tensor), false});
  return buffers;
}

}  // namespace gantry::worker

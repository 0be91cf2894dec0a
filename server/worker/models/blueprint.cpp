#include "server/worker/models/blueprint.h"

#include <map>
#include <set>

#include "common/batch_writer.h"
#include "common/renumbering.h"
#include "common/text.h"

namespace gantry::worker {
namespace {

// Adds the items with other handles for some buffers. Malformed items stay as they are, for the planner to
// refuse.
void add_with_handles(std::span<const std::byte> items, const std::map<std::uint64_t, std::uint64_t>& names,
                      wire::BatchWriter& batch) {
  if (names.empty()) return batch.add_encoded(items);
  const auto keep = [](std::uint64_t& /*handle*/) { return Status(); };
  const auto rename = [&](std::uint64_t& handle) {
    if (names.contains(handle)) handle = names.at(handle);
    return Status();
  };
  std::string renamed;
  if (wire::append_renumbered(items, {keep, rename}, renamed).ok()) items = bytes_of(renamed);
  batch.add_encoded(items);
}

}  // namespace

Blueprint::Blueprint(const protocol::LoadModel& request)
    : model(request.model()), layout(model), weights_(request.weights().address()) {
  for (int i = 0; i < model.inputs_size(); ++i) ports_.push_back({model.inputs(i), layout.inputs[i]});
  for (int i = 0; i < model.outputs_size(); ++i) ports_.push_back({model.outputs(i), layout.outputs[i]});
  for (const v1::ModelSize& size : model.sizes()) copied_.push_back(make_pass(size, Access::kCopied));
  if (!has_buffers_of_its_own()) return;
  for (const v1::ModelSize& size : model.sizes()) in_place_.push_back(make_pass(size, Access::kInPlace));
}

bool Blueprint::has_buffers_of_its_own() const {
  std::set<std::uint64_t> taken;
  return std::ranges::all_of(ports_, [&](const Port& port) {
    return model.buffers(static_cast<int>(port.tensor.buffer())).size() ==
               rows(sizes() - 1) * model::row_bytes(port.tensor) &&
           taken.insert(port.handle()).second;
  });
}

// The limit holds for all outputs together, since the dispatch thread marks and reads them all.
bool Blueprint::has_watchable_outputs(const v1::ModelSize& size) const {
  static_assert(kTensorAlignment % device::kWatchableAlignment == 0);
  return size.rows() * model::row_bytes(model.outputs()) <= device::kWatchableBytes &&
         std::ranges::all_of(outputs(), [&](const Port& port) {
           return (layout.buffers[port.tensor.buffer()] + port.tensor.offset()) %
                      device::kWatchableAlignment ==
                  0;
         });
}

Blueprint::Pass Blueprint::make_pass(const v1::ModelSize& size, Access access) const {
  // Watching saves more time than one copy takes, but less than two do.
  const bool is_watchable =
      has_watchable_outputs(size) && (access == Access::kCopied || outputs().size() == 1);
  wire::BatchWriter batch;
  wire::BatchWriter copies_out;
  std::map<std::uint64_t, std::uint64_t> in_place;
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    const Port& port = ports_[i];
    const bool is_input = i < layout.inputs.size();
    const bool is_copied = access == Access::kCopied || (!is_input && is_watchable);
    if (!is_copied) in_place[port.handle()] = staging_handle() + 1 + i;
    const wire::Place on_host{staging_handle(), port.offset};
    const wire::Place on_device{port.handle(), port.tensor.offset()};
    // An empty copy runs nothing, and the items keep the numbers by which a fault's message names them.
    const std::uint64_t bytes = is_copied ? size.rows() * model::row_bytes(port.tensor) : 0;
    is_input ? batch.add_copy(on_host, on_device, bytes) : copies_out.add_copy(on_device, on_host, bytes);
  }
  add_with_handles(bytes_of(size.items()), in_place, batch);
  batch.add_encoded(copies_out.bytes());
  return {{batch.bytes().begin(), batch.bytes().end()}, is_watchable};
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

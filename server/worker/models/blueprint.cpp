#include "server/worker/models/blueprint.h"

#include <map>

#include "common/batch_reader.h"
#include "common/batch_writer.h"
#include "common/text.h"

namespace gantry::worker {
namespace {

// Changes some buffers' handles in a batch. What is malformed is left for the planner to refuse.
void rename_buffers(std::vector<std::byte>& batch, const std::map<std::uint64_t, std::uint64_t>& names) {
  const auto renamed = [&](std::uint64_t handle) {
    return names.contains(handle) ? names.at(handle) : handle;
  };
  const auto rename = [&](const auto&... places) {
    ((const_cast<wire::Place&>(places).buffer = renamed(places.buffer)), ...);
  };
  for (wire::BatchReader reader(batch); !reader.at_end();) {
    reader.next(
        [&](const wire::Launch& launch) {
          for (const wire::Argument& arg : launch.args_and_relocations()) {
            if (arg.names_buffer()) const_cast<wire::Argument&>(arg).buffer = renamed(arg.buffer);
          }
        },
        [&](const wire::CopyItem& copy) { rename(copy.from, copy.to); },
        [&](const wire::FillItem& fill) { rename(fill.to); },
        [&](const wire::MatmulItem& each) { rename(each.a.place, each.b.place, each.out.place, each.bias); },
        [&](const wire::Addresses& each) {
          rename(each.item.to);
          for (const wire::Place& target : each.targets) rename(target);
        },
        [](wire::Malformed /*item*/) {});
  }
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
  for (const v1::ModelSize& size : model.sizes()) {
    const auto items = bytes_of(size.items());
    rename_buffers(in_place_.emplace_back(items.begin(), items.end()), names);
  }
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

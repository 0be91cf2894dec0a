#include "client/job/items.h"

#include <array>

#include "client/job/arguments.h"
#include "common/errors.h"

namespace gantry::job {
namespace {

Result<Dim3> to_dim3(std::string_view label, std::span<const Literal> given) {
  std::array<std::uint32_t, 3> sizes{1, 1, 1};
  for (std::size_t i = 0; i < given.size(); ++i) {
    const auto size = to_u32(label, given[i]);
    GANTRY_TRY(size);
    sizes.at(i) = *size;
  }
  return Dim3{sizes[0], sizes[1], sizes[2]};
}

// Each tensor has an argument, whose buffer exists.
Status check_tensor_types(const LaunchItem& item, const Signature& signature, Resources& resources) {
  for (const Param& param : signature.params()) {
    if (param.rank == 0) continue;
    const std::string& name = std::get<Pointer>(item.args.at(param.name)).buffer;
    const ScalarType type = resources.buffer(name).value()->type;
    if (type != param.element) {
      return invalid("parameter '{}': it is declared '{}', and buffer '{}' holds {}", param.name,
                     param.to_string(), name, to_string(type));
    }
  }
  return {};
}

Status add_launch(Batch& batch, const LaunchItem& item, const LiveKernel& kernel, Resources& resources) {
  const auto grid = to_dim3("grid", item.grid);
  GANTRY_TRY(grid);
  const auto block = to_dim3("block", item.block);
  GANTRY_TRY(block);
  const auto cluster = to_dim3("cluster", item.cluster);
  GANTRY_TRY(cluster);
  const auto shared_bytes = to_u32("shared_bytes", item.shared_bytes);
  GANTRY_TRY(shared_bytes);
  ArgumentStore store;
  const auto find_buffer = [&](const std::string& name) -> Result<BufferView> {
    const auto buffer = resources.buffer(name);
    GANTRY_TRY(buffer);
    return (*buffer)->view;
  };
  const auto args = arguments(item, kernel.signature, find_buffer, store);
  GANTRY_TRY(args);
  GANTRY_TRY(check_tensor_types(item, kernel.signature, resources));
  const auto overrides = hints(item);
  GANTRY_TRY(overrides);

  Launch launch = batch.launch(kernel.handle, std::span<const Arg>(*args));
  launch.grid(grid->x, grid->y, grid->z)
      .block(block->x, block->y, block->z)
      .shared_bytes(*shared_bytes)
      .attributes({.pdl = item.pdl, .cooperative = item.cooperative, .cluster = *cluster})
      .unchecked_hints(item.unchecked_hints);
  for (const auto& [name, divisor] : *overrides) launch.hint(name, divisor);
  return {};
}

}  // namespace

Status add_item(Batch& batch, const LaunchItem& item, Resources& resources) {
  const auto kernel = resources.kernel(item.kernel);
  GANTRY_TRY(kernel);
  return within(fmt::format("kernel '{}'", item.kernel), add_launch(batch, item, **kernel, resources));
}

Status add_item(Batch& batch, const CopyItem& item, Resources& resources) {
  const auto from = resources.buffer(item.from);
  GANTRY_TRY(from);
  const auto to = resources.buffer(item.to);
  GANTRY_TRY(to);
  batch.copy((*from)->view, (*to)->view);
  return {};
}

Status add_item(Batch& batch, const FillItem& item, Resources& resources) {
  const auto buffer = resources.buffer(item.buffer);
  GANTRY_TRY(buffer);
  return within(fmt::format("the value for buffer '{}'", item.buffer), add_fill(batch, **buffer, item.value));
}

Status add_items(Batch& batch, std::span<const Item> items, Resources& resources) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Status added =
        std::visit([&](const auto& item) { return add_item(batch, item, resources); }, items[i]);
    if (!added.ok()) return within(fmt::format("item {}", i), added);
  }
  return {};
}

}  // namespace gantry::job

#include "client/job/items.h"

#include <algorithm>
#include <array>
#include <list>

#include "common/errors.h"

namespace gantry::job {
namespace {

// Holds what the Args of bytesN parameters point at, until the batch has copied it.
using ByteStore = std::list<std::vector<std::byte>>;

Result<Arg> pointer_argument(const Argument& argument, Resources& resources) {
  if (std::holds_alternative<std::nullptr_t>(argument)) return nullptr;
  Pointer pointer;
  if (const auto* name = std::get_if<std::string>(&argument)) {
    pointer.buffer = *name;
  } else if (const auto* given = std::get_if<Pointer>(&argument)) {
    pointer = *given;
  } else {
    return invalid(R"(a pointer is a buffer's name, {{"buffer": NAME, "offset": BYTES}} or null)");
  }
  const auto offset = to_bits(ScalarType::kU64, pointer.offset);
  GANTRY_TRY(within("offset", offset.status()));
  const auto buffer = resources.buffer(pointer.buffer);
  GANTRY_TRY(buffer);
  const BufferView whole = (*buffer)->handle;
  return BufferView{whole.handle, *offset, whole.size - std::min(*offset, whole.size)};
}

Result<Arg> bytes_argument(const Argument& argument, const Param& param, ByteStore& store) {
  const auto* values = std::get_if<std::vector<Literal>>(&argument);
  if (values == nullptr || values->size() != param.size) {
    return invalid("bytes{0} takes a list of {0} byte values", param.size);
  }
  auto bytes = pack(ScalarType::kU8, *values, param.name);
  GANTRY_TRY(bytes);
  return Arg::bytes(store.emplace_back(std::move(*bytes)));
}

Result<Arg> scalar_argument(const Argument& argument, const Param& param) {
  if (const auto* text = std::get_if<std::string>(&argument)) {
    if (const auto value = parse_non_finite(*text)) return *value;
    return invalid("{} takes a number, not the string '{}'", to_string(param.type), *text);
  }
  const auto* literal = std::get_if<Literal>(&argument);
  if (literal == nullptr)
    return invalid("{} takes a number, not null, a list or an object", to_string(param.type));
  const auto number = to_number(*literal);
  GANTRY_TRY(number);
  return std::visit([](auto value) { return Arg(value); }, *number);
}

Result<std::vector<Arg>> arguments(const LaunchItem& item, const Signature& signature, Resources& resources,
                                   ByteStore& store) {
  for (const auto& [name, argument] : item.args) {
    if (!signature.find(name)) {
      return invalid("args names '{}', which is not a parameter ({})", name, signature.names());
    }
  }
  std::vector<Arg> args;
  for (const Param& param : signature.params()) {
    const auto given = item.args.find(param.name);
    if (given == item.args.end()) return invalid("args has no value for parameter '{}'", param.name);
    const auto arg = param.kind == ParamKind::kPointer ? pointer_argument(given->second, resources)
                     : param.kind == ParamKind::kBytes ? bytes_argument(given->second, param, store)
                                                       : scalar_argument(given->second, param);
    if (!arg.ok()) return within(fmt::format("parameter '{}'", param.name), arg.status());
    args.push_back(*arg);
  }
  return args;
}

Result<std::uint32_t> to_u32(std::string_view label, const Literal& literal) {
  const auto bits = to_bits(ScalarType::kU32, literal);
  GANTRY_TRY(within(label, bits.status()));
  return static_cast<std::uint32_t>(*bits);
}

Result<Dim3> to_dim3(std::string_view label, std::span<const Literal> given) {
  std::array<std::uint32_t, 3> sizes{1, 1, 1};
  for (std::size_t i = 0; i < given.size(); ++i) {
    const auto size = to_u32(label, given[i]);
    GANTRY_TRY(size);
    sizes.at(i) = *size;
  }
  return Dim3{sizes[0], sizes[1], sizes[2]};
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
  ByteStore store;
  const auto args = arguments(item, kernel.signature, resources, store);
  GANTRY_TRY(args);

  Launch launch = batch.launch(kernel.handle, std::span<const Arg>(*args));
  launch.grid(grid->x, grid->y, grid->z)
      .block(block->x, block->y, block->z)
      .shared_bytes(*shared_bytes)
      .attributes({.pdl = item.pdl, .cooperative = item.cooperative, .cluster = *cluster})
      .unchecked_hints(item.unchecked_hints);
  for (const auto& [name, literal] : item.hints) {
    const auto divisor = to_u32(fmt::format("the hint for '{}' must be a power of two", name), literal);
    GANTRY_TRY(divisor);
    launch.hint(name, *divisor);
  }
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
  batch.copy((*from)->handle, (*to)->handle);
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

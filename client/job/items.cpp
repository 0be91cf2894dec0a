#include "client/job/resources.h"

#include <array>
#include <bit>

#include "client/job/arguments.h"
#include "common/errors.h"

namespace gantry::job {
namespace {

// Leaves `to` alone if nothing is given.
template <typename Bits, typename To>
Status convert(std::string_view label, ScalarType type, const std::optional<Literal>& given, To& to) {
  if (!given) return {};
  const auto bits = to_bits(type, *given);
  GANTRY_TRY(within(label, bits.status()));
  if constexpr (std::is_same_v<To, float>) {
    to = std::bit_cast<float>(static_cast<Bits>(*bits));
  } else {
    to = static_cast<Bits>(*bits);
  }
  return {};
}

FindBuffer finder(Bindings& bindings) {
  return [&bindings](const std::string& name) -> Result<BufferView> {
    const auto buffer = bindings.buffer(name);
    GANTRY_TRY(buffer);
    BufferView view = (*buffer)->view;
    view.element = (*buffer)->type;
    return view;
  };
}

// Gives that many bytes from the pointer on, or all the rest. The view has its element type.
Result<BufferView> part_of(const Pointer& pointer, const std::optional<Literal>& bytes, Bindings& bindings) {
  auto view = view_of(pointer, finder(bindings));
  GANTRY_TRY(view);
  const std::uint64_t rest = view->size;
  GANTRY_TRY(convert<std::uint64_t>("bytes", ScalarType::kU64, bytes, view->size));
  if (view->size <= rest) return view;
  return error(Code::kOutOfRange, "bytes is {}, and buffer '{}' has only {} from that offset on", view->size,
               pointer.buffer, rest);
}

Status locate_matrix(const MatrixArgument& given, ScalarType type, Bindings& bindings, Matrix& matrix) {
  const auto data = view_of(given.data, finder(bindings));
  GANTRY_TRY(data);
  if (data->element != type) {
    return invalid("buffer '{}' holds {}, and the output {}", given.data.buffer, to_string(*data->element),
                   to_string(type));
  }
  matrix = {.data = *data, .transposed = given.transposed};
  GANTRY_TRY(convert<std::uint64_t>("row_stride", ScalarType::kU64, given.row_stride, matrix.row_stride));
  return convert<std::uint64_t>("batch_stride", ScalarType::kU64, given.batch_stride, matrix.batch_stride);
}

Result<Matmul> to_matmul(const MatmulItem& item, Bindings& bindings) {
  const auto out = bindings.buffer(item.out.data.buffer);
  GANTRY_TRY(out);
  const ScalarType type = item.out.data.type.value_or((*out)->type);
  Matmul product{.activation = item.activation};
  if (type == ScalarType::kF16) {
    product.type = MatmulType::kF16;
  } else if (type == ScalarType::kBf16) {
    product.type = MatmulType::kBf16;
  } else if (type != ScalarType::kF32) {
    return invalid("buffer '{}' holds {}, not f32, f16 or bf16", item.out.data.buffer, to_string(type));
  }
  GANTRY_TRY(within("a", locate_matrix(item.a, type, bindings, product.a)));
  GANTRY_TRY(within("b", locate_matrix(item.b, type, bindings, product.b)));
  GANTRY_TRY(within("out", locate_matrix(item.out, type, bindings, product.out)));
  if (Matrix bias; item.bias) {
    GANTRY_TRY(within("bias", locate_matrix(*item.bias, type, bindings, bias)));
    product.bias = bias.data;
  }
  GANTRY_TRY(convert<std::uint32_t>("m", ScalarType::kU32, item.m, product.m));
  GANTRY_TRY(convert<std::uint32_t>("n", ScalarType::kU32, item.n, product.n));
  GANTRY_TRY(convert<std::uint32_t>("k", ScalarType::kU32, item.k, product.k));
  GANTRY_TRY(convert<std::uint32_t>("count", ScalarType::kU32, item.count, product.count));
  GANTRY_TRY(convert<std::uint32_t>("alpha", ScalarType::kF32, item.alpha, product.alpha));
  GANTRY_TRY(convert<std::uint32_t>("beta", ScalarType::kF32, item.beta, product.beta));
  return product;
}

Status add_item(Batch& batch, const MatmulItem& item, Bindings& bindings) {
  const auto product = to_matmul(item, bindings);
  GANTRY_TRY(within("matmul", product.status()));
  batch.matmul(*product);
  return {};
}

Result<Dim3> to_dim3(std::string_view label, std::span<const Literal> given) {
  std::array<std::uint32_t, 3> sizes{1, 1, 1};
  for (std::size_t i = 0; i < given.size(); ++i) GANTRY_TRY(move_into(sizes.at(i), to_u32(label, given[i])));
  return Dim3{sizes[0], sizes[1], sizes[2]};
}

Status add_launch(Batch& batch, const LaunchItem& item, const LiveKernel& kernel, Bindings& bindings) {
  const auto grid = to_dim3("grid", item.grid);
  GANTRY_TRY(grid);
  const auto block = to_dim3("block", item.block);
  GANTRY_TRY(block);
  const auto cluster = to_dim3("cluster", item.cluster);
  GANTRY_TRY(cluster);
  const auto shared_bytes = to_u32("shared_bytes", item.shared_bytes);
  GANTRY_TRY(shared_bytes);
  ArgumentStore store;
  const auto args = arguments(item, kernel.signature, finder(bindings), store);
  GANTRY_TRY(args);
  const auto overrides = hints(item);
  GANTRY_TRY(overrides);

  Launch launch = batch.launch(kernel.handle, std::span<const Arg>(*args));
  launch.grid(grid->x, grid->y, grid->z)
      .block(block->x, block->y, block->z)
      .shared_bytes(*shared_bytes)
      .attributes(item.attributes)
      .cluster(cluster->x, cluster->y, cluster->z)
      .unchecked_hints(item.unchecked_hints);
  for (const auto& [name, divisor] : *overrides) launch.hint(name, divisor);
  return {};
}

Status add_item(Batch& batch, const CopyItem& item, Bindings& bindings) {
  const auto from = part_of(item.from, item.bytes, bindings);
  GANTRY_TRY(from);
  const auto to = view_of(item.to, finder(bindings));
  GANTRY_TRY(to);
  batch.copy(*from, *to);
  return {};
}

Status add_item(Batch& batch, const FillItem& item, Bindings& bindings) {
  const auto to = part_of(item.to, item.bytes, bindings);
  GANTRY_TRY(to);
  return within(fmt::format("the value for buffer '{}'", item.to.buffer),
                add_fill(batch, {.type = *to->element, .view = *to}, item.value));
}

Status add_item(Batch& batch, const AddressesItem& item, Bindings& bindings) {
  const auto to = view_of(item.to, finder(bindings));
  GANTRY_TRY(to);
  if (to->element != ScalarType::kU64)
    return invalid("buffer '{}' holds {}, and addresses need u64", item.to.buffer, to_string(*to->element));
  std::vector<BufferView> targets;
  for (const std::optional<Pointer>& pointer : item.targets) {
    const auto target = pointer ? view_of(*pointer, finder(bindings)) : BufferView{};
    if (!target.ok()) return within(fmt::format("addresses[{}]", targets.size()), target.status());
    targets.push_back(*target);
  }
  batch.fill_addresses(*to, targets);
  return {};
}

}  // namespace

Status add_item(Batch& batch, const LaunchItem& item, Bindings& bindings) {
  const auto kernel = bindings.kernel(item.kernel);
  GANTRY_TRY(kernel);
  return within(fmt::format("kernel '{}'", item.kernel), add_launch(batch, item, **kernel, bindings));
}

Status add_items(Batch& batch, std::span<const Item> items, Bindings& bindings) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Status added =
        std::visit([&](const auto& item) { return add_item(batch, item, bindings); }, items[i]);
    if (!added.ok()) return within(fmt::format("item {}", i), added);
  }
  return {};
}

}  // namespace gantry::job

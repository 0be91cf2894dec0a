#include <algorithm>
#include <bit>

#include "client/job/arguments.h"
#include "client/job/items.h"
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

Status locate_matrix(const MatrixArgument& given, ScalarType type, Resources& resources, Matrix& matrix) {
  const auto buffer = resources.buffer(given.buffer);
  GANTRY_TRY(buffer);
  if ((*buffer)->type != type) {
    return invalid("buffer '{}' holds {}, and the output {}", given.buffer, to_string((*buffer)->type),
                   to_string(type));
  }
  std::uint64_t offset = 0;
  GANTRY_TRY(convert<std::uint64_t>("offset", ScalarType::kU64, given.offset, offset));
  matrix = {.data = from_offset((*buffer)->view, offset), .transposed = given.transposed};
  GANTRY_TRY(convert<std::uint64_t>("row_stride", ScalarType::kU64, given.row_stride, matrix.row_stride));
  return convert<std::uint64_t>("batch_stride", ScalarType::kU64, given.batch_stride, matrix.batch_stride);
}

Result<Matmul> to_matmul(const MatmulItem& item, Resources& resources) {
  const auto out = resources.buffer(item.out.buffer);
  GANTRY_TRY(out);
  const ScalarType type = (*out)->type;
  Matmul product{.activation = item.activation};
  if (type == ScalarType::kF16) {
    product.type = MatmulType::kF16;
  } else if (type == ScalarType::kBf16) {
    product.type = MatmulType::kBf16;
  } else if (type != ScalarType::kF32) {
    return invalid("buffer '{}' holds {}, not f32, f16 or bf16", item.out.buffer, to_string(type));
  }
  GANTRY_TRY(within("a", locate_matrix(item.a, type, resources, product.a)));
  GANTRY_TRY(within("b", locate_matrix(item.b, type, resources, product.b)));
  GANTRY_TRY(within("out", locate_matrix(item.out, type, resources, product.out)));
  if (Matrix bias; item.bias) {
    GANTRY_TRY(within("bias", locate_matrix(*item.bias, type, resources, bias)));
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

}  // namespace

Status add_item(Batch& batch, const MatmulItem& item, Resources& resources) {
  const auto product = to_matmul(item, resources);
  GANTRY_TRY(within("matmul", product.status()));
  batch.matmul(*product);
  return {};
}

}  // namespace gantry::job

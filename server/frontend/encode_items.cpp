#include "server/frontend/encode_items.h"

#include "common/handle.h"
#include "common/hint.h"
#include "common/matrix_view.h"
#include "common/signature.h"
#include "common/tensor_format.h"
#include "common/text.h"

namespace gantry::frontend {
namespace {

using wire::ArgKind;

Status encode_extents(const google::protobuf::RepeatedField<std::uint32_t>& extents, std::string_view what,
                      Dim3& result) {
  if (extents.size() > 3) return invalid("{} has {} dimensions; at most 3 are allowed", what, extents.size());
  const auto at = [&](int index) { return index < extents.size() ? extents[index] : 1; };
  result = {at(0), at(1), at(2)};
  return {};
}

Result<wire::Argument> encode_pointer(const v1::Pointer& pointer) {
  if (pointer.buffer() >> wire::kHandleBits != 0) return unknown_handle("buffer", Handle(pointer.buffer()));
  return wire::Argument{pointer.offset(), ArgKind::kPointer, 0, pointer.buffer()};
}

Result<wire::Argument> encode_value(const v1::Argument& arg) {
  switch (arg.value_case()) {
    case v1::Argument::kPointer:
      return encode_pointer(arg.pointer());
    case v1::Argument::kTensor:
      return encode_pointer(arg.tensor().data());
    case v1::Argument::kInteger:
      return wire::Argument{static_cast<std::uint64_t>(arg.integer()), ArgKind::kSigned, 0, 0};
    case v1::Argument::kUnsignedInteger:
      return wire::Argument{arg.unsigned_integer(), ArgKind::kUnsigned, 0, 0};
    case v1::Argument::kReal:
      return wire::Argument{std::bit_cast<std::uint64_t>(arg.real()), ArgKind::kReal, 0, 0};
    case v1::Argument::kBoolean:
      return wire::Argument{arg.boolean() ? 1U : 0U, ArgKind::kBool, 0, 0};
    case v1::Argument::kData:
      return wire::Argument{arg.data().size(), ArgKind::kBytes, 0, 0};
    default:
      return invalid("it has no value");
  }
}

Status encode_hint(std::uint32_t divisor, wire::Argument& encoded) {
  if (divisor == 0) return {};
  const auto hint = Hint::from_divisor(divisor);
  GANTRY_TRY(hint);
  encoded.hint = hint->log2() + 1;
  return {};
}

Status encode_tensor(const v1::Tensor& tensor, wire::Argument* encoded) {
  const auto type = parse_scalar_type(tensor.type());
  if (!type)
    return invalid("the tensor's type '{}' is not a scalar type such as f32", printable(tensor.type()));
  const int rank = tensor.shape_size();
  if (std::max(tensor.shape_hints_size(), tensor.stride_hints_size()) > rank)
    return invalid("the tensor has more hints than dimensions");
  const auto values = [](const auto& field) { return std::span(field.data(), field.size()); };
  wire::Argument* next = encoded;
  GANTRY_TRY(wire::flatten_tensor(
      {tensor.data().buffer(), tensor.data().offset()}, *type, values(tensor.shape()),
      values(tensor.strides()),
      [&](ArgKind kind, std::uint64_t value, std::uint64_t buffer) { *next++ = {value, kind, 0, buffer}; }));
  for (int i = 0; i < tensor.shape_hints_size(); ++i)
    GANTRY_TRY(encode_hint(tensor.shape_hints(i), encoded[1 + i]));
  for (int i = 0; i < tensor.stride_hints_size(); ++i)
    GANTRY_TRY(encode_hint(tensor.stride_hints(i), encoded[1 + rank + i]));
  return {};
}

std::size_t width_of(const v1::Argument& arg) { return wire::tensor_arguments(arg.tensor().shape_size()); }

// `encoded` has room for width_of(arg) elements.
Status encode_argument(const v1::Argument& arg, wire::Argument* encoded) {
  const auto value = encode_value(arg);
  GANTRY_TRY(value);
  *encoded = *value;
  if (arg.has_tensor()) GANTRY_TRY(encode_tensor(arg.tensor(), encoded));
  return encode_hint(arg.hint(), *encoded);
}

// Makes relocations of an argument's pointers, from argument `next` on. Its bytes start at `start` in the
// launch's data.
Status encode_relocations(const v1::Argument& arg, std::size_t position, std::uint64_t start,
                          std::size_t& next, wire::BatchWriter& writer) {
  for (const v1::Relocation& relocation : arg.relocations()) {
    if (relocation.position() + sizeof(std::uint64_t) > arg.data().size()) {
      return invalid("the relocation at byte {} does not lie inside the {} bytes of its `data`",
                     relocation.position(), arg.data().size());
    }
    const v1::Pointer& target = relocation.target();
    GANTRY_TRY(encode_pointer(target));
    if (target.buffer() == 0)
      return invalid("the relocation at byte {} has no buffer; leave it out for null", relocation.position());
    writer.set_relocation(position, next++, start + relocation.position(),
                          {target.buffer(), target.offset()});
  }
  return {};
}

wire::MatrixView encode_matrix(const v1::Matrix& matrix) {
  const auto given = [](bool has, std::uint64_t stride) {
    return has ? std::optional(stride) : std::nullopt;
  };
  return wire::matrix_view({matrix.data().buffer(), matrix.data().offset()}, matrix.data().size(),
                           matrix.transposed(), given(matrix.has_row_stride(), matrix.row_stride()),
                           given(matrix.has_batch_stride(), matrix.batch_stride()));
}

Status encode_matmul(const v1::Matmul& product, wire::BatchWriter& writer) {
  if (product.type() == v1::Matmul::TYPE_UNSPECIFIED || !v1::Matmul::Type_IsValid(product.type()))
    return invalid("a matmul's type is TYPE_F32, TYPE_F16 or TYPE_BF16");
  if (!v1::Matmul::Activation_IsValid(product.activation()))
    return invalid("a matmul's activation is unknown");
  writer.add_matmul({.type = static_cast<std::uint8_t>(product.type() - v1::Matmul::TYPE_F32),
                     .activation = static_cast<std::uint8_t>(product.activation()),
                     .has_bias = product.has_bias(),
                     .count = product.has_count() ? product.count() : 1,
                     .m = product.m(),
                     .n = product.n(),
                     .k = product.k(),
                     .alpha = product.has_alpha() ? product.alpha() : 1,
                     .beta = product.beta(),
                     .a = encode_matrix(product.a()),
                     .b = encode_matrix(product.b()),
                     .out = encode_matrix(product.out()),
                     .bias = {product.bias().buffer(), product.bias().offset()},
                     .bias_size = product.bias().size()});
  return {};
}

Status encode_item(const v1::Item& item, wire::BatchWriter& writer) {
  const auto place = [](const auto& where) { return wire::Place{where.buffer(), where.offset()}; };
  switch (item.kind_case()) {
    case v1::Item::kLaunch:
      return encode_launch(item.launch(), writer);
    case v1::Item::kCopy:
      writer.add_copy(place(item.copy().source()), place(item.copy().destination()),
                      item.copy().source().size());
      return {};
    case v1::Item::kFill:
      return writer.add_fill(place(item.fill().destination()), item.fill().destination().size(),
                             bytes_of(item.fill().pattern()));
    case v1::Item::kMatmul:
      return encode_matmul(item.matmul(), writer);
    case v1::Item::kFillAddresses: {
      const v1::FillAddresses& fill = item.fill_addresses();
      GANTRY_TRY(wire::check_batch_size(fill.targets_size() * sizeof(wire::Place)));
      std::ranges::transform(fill.targets(),
                             writer.add_addresses(place(fill.destination()), fill.targets_size()).begin(),
                             place);
      return {};
    }
    case v1::Item::KIND_NOT_SET:
      break;
  }
  return invalid("it is not a launch, a copy, a fill or a matmul");
}

}  // namespace

Status encode_launch(const v1::Launch& launch, wire::BatchWriter& writer) {
  std::size_t count = 0;
  std::size_t relocations = 0;
  for (const v1::Argument& arg : launch.args()) {
    count += width_of(arg);
    relocations += arg.relocations_size();
  }
  if (count > kMaxParams) return invalid("{} arguments; a kernel takes at most {}", count, kMaxParams);
  if (relocations > kMaxParamPointers)
    return invalid("{} relocations; a kernel's parameters hold at most {}", relocations, kMaxParamPointers);
  const std::size_t position = writer.add_launch(launch.kernel(), count + relocations);
  std::size_t next = 0;
  std::size_t next_relocation = count;
  for (int i = 0; i < launch.args_size(); ++i) {
    const v1::Argument& arg = launch.args(i);
    if (const Status status = encode_argument(arg, writer.args(position) + next); !status.ok())
      return within(fmt::format("argument {}", i), status);
    next += width_of(arg);
    const std::uint64_t start = writer.launch(position).data_bytes;
    if (arg.value_case() == v1::Argument::kData) writer.add_data(position, bytes_of(arg.data()));
    if (const Status status = encode_relocations(arg, position, start, next_relocation, writer); !status.ok())
      return within(fmt::format("argument {}", i), status);
  }
  wire::LaunchItem& item = writer.launch(position);
  item.flags = (launch.pdl() ? wire::kPdl : 0) | (launch.cooperative() ? wire::kCooperative : 0) |
               (launch.unchecked_hints() ? wire::kUncheckedHints : 0);
  item.shared_bytes = launch.shared_bytes();
  GANTRY_TRY(encode_extents(launch.grid(), "grid", item.grid));
  GANTRY_TRY(encode_extents(launch.block(), "block", item.block));
  return encode_extents(launch.cluster(), "cluster", item.cluster);
}

Status encode_items(const v1::Submit& submit, wire::BatchWriter& writer) {
  writer.clear();
  for (int i = 0; i < submit.items_size(); ++i) {
    if (const Status status = encode_item(submit.items(i), writer); !status.ok())
      return within(fmt::format("item {}", i), status);
    GANTRY_TRY(wire::check_batch_size(writer.bytes().size()));
  }
  return {};
}

}  // namespace gantry::frontend

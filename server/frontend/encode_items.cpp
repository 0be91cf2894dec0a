#include "server/frontend/encode_items.h"

#include "common/handle.h"
#include "common/hint.h"
#include "common/signature.h"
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

Result<wire::Argument> encode_value(const v1::Argument& arg) {
  switch (arg.value_case()) {
    case v1::Argument::kPointer:
      if (arg.pointer().buffer() >> wire::kHandleBits != 0)
        return unknown_handle("buffer", Handle(arg.pointer().buffer()));
      return wire::Argument{arg.pointer().offset(), ArgKind::kPointer, 0, arg.pointer().buffer()};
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

Result<wire::Argument> encode_argument(const v1::Argument& arg) {
  auto encoded = encode_value(arg);
  if (!encoded.ok() || arg.hint() == 0) return encoded;
  const auto hint = Hint::from_divisor(arg.hint());
  GANTRY_TRY(hint);
  encoded->hint = hint->log2() + 1;
  return encoded;
}

Status encode_item(const v1::Item& item, wire::BatchWriter& writer) {
  const auto place = [](const auto& where) { return wire::Place{where.buffer(), where.offset()}; };
  if (item.has_launch()) return encode_launch(item.launch(), writer);
  if (item.has_fill()) {
    return writer.add_fill(place(item.fill().destination()), item.fill().destination().size(),
                           bytes_of(item.fill().pattern()));
  }
  if (!item.has_copy()) return invalid("it is not a launch, a copy or a fill");
  writer.add_copy(place(item.copy().source()), place(item.copy().destination()), item.copy().source().size());
  return {};
}

}  // namespace

Status encode_launch(const v1::Launch& launch, wire::BatchWriter& writer) {
  if (std::cmp_greater(launch.args_size(), kMaxParams))
    return invalid("{} arguments; a kernel takes at most {}", launch.args_size(), kMaxParams);
  const std::size_t position = writer.add_launch(launch.kernel(), launch.args_size());
  for (int i = 0; i < launch.args_size(); ++i) {
    const auto arg = encode_argument(launch.args(i));
    if (!arg.ok()) return within(fmt::format("argument {}", i), arg.status());
    writer.args(position)[i] = *arg;
    if (arg->kind == ArgKind::kBytes) writer.add_data(position, bytes_of(launch.args(i).data()));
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

#include "client/job/arguments.h"

#include <algorithm>

#include "client/job/resources.h"
#include "common/errors.h"

namespace gantry::job {
namespace {

Result<Arg> pointer_argument(const Argument& argument, const FindBuffer& find_buffer) {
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
  const auto buffer = find_buffer(pointer.buffer);
  GANTRY_TRY(buffer);
  const BufferView whole = *buffer;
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

}  // namespace

Result<std::vector<Arg>> arguments(const LaunchItem& item, const Signature& signature,
                                   const FindBuffer& find_buffer, ByteStore& store) {
  for (const auto& [name, argument] : item.args) {
    if (!signature.find(name)) {
      return invalid("args names '{}', which is not a parameter ({})", name, signature.names());
    }
  }
  std::vector<Arg> args;
  for (const Param& param : signature.params()) {
    const auto given = item.args.find(param.name);
    if (given == item.args.end()) return invalid("args has no value for parameter '{}'", param.name);
    const auto arg = param.kind == ParamKind::kPointer ? pointer_argument(given->second, find_buffer)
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

Result<std::map<std::string, std::uint32_t>> hints(const LaunchItem& item) {
  std::map<std::string, std::uint32_t> divisors;
  for (const auto& [name, literal] : item.hints) {
    const auto divisor = to_u32(fmt::format("the hint for '{}' must be a power of two", name), literal);
    GANTRY_TRY(divisor);
    divisors[name] = *divisor;
  }
  return divisors;
}

}  // namespace gantry::job

#include "client/job/arguments.h"

#include <algorithm>

#include "client/job/fields.h"
#include "client/job/resources.h"
#include "common/errors.h"

namespace gantry::job {
namespace {

// Refuses a buffer whose elements are not what a tensor or a typed pointer declares.
Status check_element(const Param& param, std::optional<ScalarType> declared, const Pointer& pointer,
                     const BufferView& view) {
  if (!declared || !view.element || declared == view.element) return {};
  return invalid("it is declared '{}', and buffer '{}' holds {}", param.to_string(), pointer.buffer,
                 to_string(*view.element));
}

Result<Extents> to_extents(std::string_view label, std::span<const Literal> literals) {
  std::vector<std::int64_t> values;
  for (const Literal& literal : literals) {
    const auto bits = to_bits(ScalarType::kI64, literal);
    GANTRY_TRY(within(label, bits.status()));
    values.push_back(static_cast<std::int64_t>(*bits));
  }
  return Extents(values);
}

Result<Arg> tensor_argument(const Argument& argument, const Param& param, const FindBuffer& find_buffer,
                            ArgumentStore& store) {
  const auto* given = std::get_if<Pointer>(&argument);
  if (given == nullptr || given->shape.empty())
    return invalid(
        R"(a tensor is {{"buffer": NAME, "shape": [...]}}, with "strides" and "offset" if need be)");
  const auto view = view_of(*given, find_buffer);
  GANTRY_TRY(view);
  GANTRY_TRY(check_element(param, param.element, *given, *view));
  const auto shape = to_extents("shape", given->shape);
  GANTRY_TRY(shape);
  const auto strides = to_extents("strides", given->strides);
  GANTRY_TRY(strides);
  return Arg(store.tensors.emplace_back(Tensor{*view, param.element, *shape, *strides}));
}

Result<Arg> pointer_argument(const Argument& argument, const Param& param, const FindBuffer& find_buffer) {
  if (std::holds_alternative<std::nullptr_t>(argument)) return nullptr;
  Pointer pointer;
  if (const auto* name = std::get_if<std::string>(&argument)) {
    pointer.buffer = *name;
  } else if (const auto* given = std::get_if<Pointer>(&argument)) {
    pointer = *given;
  } else {
    return invalid(R"(a pointer is a buffer's name, {{"buffer": NAME, "offset": BYTES}} or null)");
  }
  if (!pointer.shape.empty() || !pointer.strides.empty())
    return invalid("only a tensor has a shape or strides");
  const auto view = view_of(pointer, find_buffer);
  GANTRY_TRY(view);
  GANTRY_TRY(check_element(param, param.pointee, pointer, *view));
  return *view;
}

Result<Arg> struct_argument(const Fields& fields, const Param& param, const FindBuffer& find_buffer,
                            ArgumentStore& store) {
  auto laid_out = lay_out(fields, [&](const Pointer& pointer) { return view_of(pointer, find_buffer); });
  GANTRY_TRY(laid_out);
  if (laid_out->bytes().size() != param.size) {
    return invalid(
        R"(it is declared '{}', and its fields take {} bytes; list every field, and any further padding as "u8")",
        param.to_string(), laid_out->bytes().size());
  }
  return Arg(store.structs.emplace_back(std::move(*laid_out)));
}

Result<Arg> bytes_argument(const Argument& argument, const Param& param, const FindBuffer& find_buffer,
                           ArgumentStore& store) {
  if (const auto* fields = std::get_if<Fields>(&argument))
    return struct_argument(*fields, param, find_buffer, store);
  const auto* values = std::get_if<std::vector<Literal>>(&argument);
  if (values == nullptr || values->size() != param.size) {
    return invalid(R"(bytes{0} takes a list of {0} byte values, or {{"fields": [...]}})", param.size);
  }
  auto bytes = pack(ScalarType::kU8, *values, param.name);
  GANTRY_TRY(bytes);
  return Arg::bytes(store.bytes.emplace_back(std::move(*bytes)));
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

Result<BufferView> view_of(const Pointer& pointer, const FindBuffer& find_buffer) {
  const auto offset = to_bits(ScalarType::kU64, pointer.offset);
  GANTRY_TRY(within("offset", offset.status()));
  const auto buffer = find_buffer(pointer.buffer);
  GANTRY_TRY(buffer);
  BufferView view = from_offset(*buffer, *offset);
  if (pointer.type) view.element = pointer.type;
  return view;
}

BufferView from_offset(BufferView whole, std::uint64_t offset) {
  return {whole.handle, whole.offset + std::min(offset, UINT64_MAX - whole.offset),
          whole.size - std::min(offset, whole.size), whole.element};
}

Result<std::vector<Arg>> arguments(const LaunchItem& item, const Signature& signature,
                                   const FindBuffer& find_buffer, ArgumentStore& store) {
  for (const auto& [name, argument] : item.args) {
    if (const auto index = signature.find(name); !index || !signature.params()[*index].is_declared()) {
      return invalid("args names '{}', which is not a parameter ({})", name, signature.declared_names());
    }
  }
  std::vector<Arg> args;
  for (const Param& param : signature.params()) {
    if (!param.is_declared()) continue;
    const auto given = item.args.find(param.name);
    if (given == item.args.end()) return invalid("args has no value for parameter '{}'", param.name);
    const auto arg = param.rank != 0 ? tensor_argument(given->second, param, find_buffer, store)
                     : param.kind == ParamKind::kPointer ? pointer_argument(given->second, param, find_buffer)
                     : param.kind == ParamKind::kBytes
                         ? bytes_argument(given->second, param, find_buffer, store)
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

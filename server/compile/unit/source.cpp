#include "server/compile/unit/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "common/hint.h"

namespace gantry::compile {
namespace {

// The C++ name of each ScalarType, in that enum's order.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"signed char", "short", "int", "long long", "unsigned char", "unsigned short", "unsigned",
     "unsigned long long", "__half", "__nv_bfloat16", "float", "double", "bool"});

std::string_view type_name(ScalarType type) { return kTypeNames.at(static_cast<std::size_t>(type)); }

std::string literal(ScalarType type, std::uint64_t bits) {
  const Number number = decode(type, bits);
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) {
    return fmt::format("static_cast<{}>({:#x}ULL)", type_name(type),
                       type == ScalarType::kBool ? bits & 0xff : bits);
  }
  if (std::isfinite(*real)) return fmt::format("{:a}{}", *real, type == ScalarType::kF64 ? "" : "f");
  if (type == ScalarType::kF64) return fmt::format("__builtin_bit_cast(double, {:#x}ULL)", bits);
  if (type != ScalarType::kF32) bits = std::bit_cast<std::uint32_t>(static_cast<float>(*real));
  return fmt::format("__builtin_bit_cast(float, {:#x}U)", static_cast<std::uint32_t>(bits));
}

// Packs a tensor's hints as prelude/tensor.h reads them. `values` starts with the hint of the first extent.
std::uint64_t tensor_bits(std::span<const std::uint64_t> values, std::size_t rank) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < rank; ++i) {
    const Hint extent = Hint::from_value(values[i]);
    bits |=
        std::uint64_t{(extent.is_one() ? 0 : extent.log2()) | Hint::from_value(values[rank + i]).log2() << 4}
        << 8 * i;
  }
  return bits;
}

std::string hints_and_constants(const Signature& signature, std::span<const std::uint64_t> values) {
  std::string text = begin_part(kConstantsPart);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Param& param = signature.params()[i];
    if (param.kind == ParamKind::kConstant) {
      text += fmt::format("constexpr auto {} = {};", param.name, literal(param.type, values[i]));
    } else if (param.part == TensorPart::kExtent && signature.params()[i - 1].is_declared()) {
      const Param& base = signature.params()[i - 1];
      text += fmt::format("#define GANTRY_TENSOR_{} 0, {:#x}ULL", base.name,
                          tensor_bits(values.subspan(i), base.rank));
    } else if (param.has_hint() && param.is_declared() && Hint::from_value(values[i]).divisor() > 1) {
      text += fmt::format("#define GANTRY_HINT_{} 0, {}", param.name, values[i]);
    }
    text += '\n';
  }
  return text;
}

std::string check(std::string_view condition, std::string_view message) {
  return fmt::format("static_assert({0}, \"{1}{2}{1}\");\n", condition, kCheckMark, message);
}

struct Expectation {
  std::string condition;
  std::string description;
};

Param scalar_of(ScalarType type) {
  return {.name = {}, .kind = ParamKind::kScalar, .type = type, .size = size_of(type)};
}

Expectation expect(const Param& param, std::string_view type) {
  if (param.rank != 0) {
    const std::string tensor = fmt::format("gantry_detail::TensorOfRank<{}, {}>", type, param.rank);
    const Param element = scalar_of(param.element);
    return {fmt::format("({}::is_tensor && {})", tensor,
                        expect(element, fmt::format("typename {}::Element", tensor)).condition),
            fmt::format("a gantry::Tensor<{}, {}>", type_name(param.element), param.rank)};
  }
  if (param.pointee) {
    const std::string pointee = fmt::format("gantry_detail::ElementAt<{}>", type);
    const Expectation expected = expect(scalar_of(*param.pointee), pointee);
    return {
        fmt::format(
            "(gantry_detail::is_pointer<{}> && (gantry_detail::is_same<{}, gantry_detail::Untyped> || {}))",
            type, pointee, expected.condition),
        "a pointer to " + expected.description};
  }
  if (param.kind == ParamKind::kPointer)
    return {fmt::format("gantry_detail::is_pointer<{}>", type), "a pointer"};
  if (param.kind == ParamKind::kBytes) {
    return {fmt::format("gantry_detail::is_bytes<{}, {}>", type, param.size),
            fmt::format("a type of {} bytes with no destructor or virtual function", param.size)};
  }
  if (!is_integer(param.type)) {
    return {fmt::format("gantry_detail::is_same<{}, {}>", type, type_name(param.type)),
            fmt::format("a {}", type_name(param.type))};
  }
  const bool is_signed = is_signed_integer(param.type);
  return {fmt::format("gantry_detail::IntegerOfSize<{}, {}>::is_{}", type, param.size,
                      is_signed ? "signed" : "unsigned"),
          fmt::format("{} integer of {} bits", is_signed ? "a signed" : "an unsigned", 8 * param.size)};
}

// A check holds whenever an earlier one has failed, so that one mistake gives one message.
std::string checks(const Signature& signature) {
  const auto count = std::ranges::count_if(
      signature.params(), [](const Param& param) { return param.is_passed() && param.is_declared(); });
  const std::string counted = fmt::format("gantry_detail::has_param_count<gantry_entry, {}>", count);
  std::string text = begin_part(kChecksPart);
  text += check("gantry_detail::returns_void<gantry_entry>",
                "it must be a __global__ function that returns void");
  text += check("!gantry_detail::returns_void<gantry_entry> || " + counted,
                fmt::format("params declares {} to pass (constants are not passed), but the kernel takes "
                            "another number of parameters",
                            count));
  int position = 0;
  for (const Param& param : signature.params()) {
    if (!param.is_declared()) continue;
    if (!param.is_passed()) {
      const std::string message =
          fmt::format("a macro hides the constant '{}'; remove its #define or -D option", param.name);
      text += fmt::format("#ifdef {}\n{}#endif\n", param.name, check("false", message));
      continue;
    }
    const auto expected =
        expect(param, fmt::format("gantry_detail::ParamOfKernel<gantry_entry, {}>", position++));
    text += check(fmt::format("!{} || {}", counted, expected.condition),
                  fmt::format("params declares '{}', but parameter {} of the kernel is not {}",
                              param.to_string(), position, expected.description));
  }
  return text;
}

std::string name_entry(std::string_view address) {
  return begin_part(kEntryPart) +
         fmt::format("using gantry_entry = ::gantry_detail::KernelOfType<decltype({})>;", address);
}

}  // namespace

std::string begin_part(std::string_view name) { return fmt::format("\n#line 1 \"{}\"\n", name); }

std::string surround_source(std::string_view code, std::string_view directives, std::string_view address,
                            const Signature& signature, std::span<const std::uint64_t> values) {
  std::string text = begin_part(kPreludePart);
  for (const EmbeddedFile& file : prelude_files()) text += file.text;
  text += hints_and_constants(signature, values);
  text += begin_part(kOptionsPart);
  text += directives;
  text += begin_part(kUserPart);
  text += code;
  text += '\n' + begin_part(kEndPart) + "namespace gantry_end {}";
  // Headers that also serve C redefine these keywords, which the text after the source needs.
  for (const char* keyword : {"auto", "constexpr", "inline", "static_assert"})
    text += fmt::format("\n#undef {}", keyword);
  text += name_entry(address);
  text += checks(signature);
  return text + begin_part(kEndPart) + "namespace gantry_end {}\n";
}

std::string check_variables(const std::map<std::string, std::string>& variables) {
  std::string text = variables.empty() ? "" : begin_part(kVariablesPart);
  for (const auto& [name, value] : variables)
    text += check(fmt::format("!gantry_detail::is_const<decltype(::{})>", name), "const");
  return text;
}

std::string with_overload_chosen(std::string_view source, std::string_view entry, std::string_view address,
                                 const Signature& signature) {
  std::string text = begin_part(kPreludePart);
  for (const EmbeddedFile& file : overload_files()) text += file.text;
  text += source.substr(0, source.rfind(begin_part(kEntryPart)));
  text += begin_part(kPreludePart);
  std::vector<std::size_t> positions;
  std::vector<std::string> arguments;
  for (const Param& param : signature.params()) {
    if (!param.is_declared() || !param.is_passed()) continue;
    const std::size_t position = positions.emplace_back(positions.size());
    text += fmt::format(
        "template <typename gantry_type> struct gantry_allows{} {{ enum {{ gantry_holds = {} }}; }};\n",
        position, expect(param, "gantry_type").condition);
    arguments.push_back(fmt::format("::gantry_detail::Argument<{0}, gantry_allows{0}>{{}}", position));
  }
  text += begin_part(kOverloadPart);
  text += fmt::format("inline __device__ void gantry_resolve() {{ if constexpr (false) {}({}); }}\n", entry,
                      fmt::join(arguments, ", "));
  text += fmt::format("using {} = ::gantry_detail::Chosen<{}>;\n", kOverloadType, fmt::join(positions, ", "));
  return text.append(name_entry(address)).append(source.substr(source.rfind(begin_part(kChecksPart))));
}

std::string_view user_part(std::string_view source) {
  const std::string opening = begin_part(kUserPart);
  source.remove_prefix(source.find(opening) + opening.size());
  return source.substr(0, source.rfind(begin_part(kEndPart), source.rfind(begin_part(kEntryPart))) - 1);
}

}  // namespace gantry::compile

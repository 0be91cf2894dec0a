#include "common/signature.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "common/errors.h"

namespace gantry {
namespace {

bool is_identifier(std::string_view name) {
  constexpr std::string_view kAllowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return !name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos && name.front() > '9';
}

Status parse_type(std::string_view type, Param& param) {
  constexpr std::string_view kBytes = "bytes";
  if (type == "ptr") return {};
  if (const auto scalar = parse_scalar_type(type)) {
    param.kind = ParamKind::kScalar;
    param.type = *scalar;
    param.size = size_of(*scalar);
    return {};
  }
  if (!type.starts_with(kBytes)) {
    return invalid("unknown type '{}'; use ptr, i8 to i64, u8 to u64, f16, bf16, f32, f64, bool or bytesN",
                   type);
  }
  param.kind = ParamKind::kBytes;
  const auto [end, problem] = std::from_chars(type.begin() + kBytes.size(), type.end(), param.size);
  if (problem != std::errc{} || end != type.end() || param.size == 0 || param.size > kMaxParamBytes) {
    return invalid("the N of bytesN is a size from 1 to {}", kMaxParamBytes);
  }
  return {};
}

Result<Param> parse_param(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; words.size() < 4 && stream >> word;) words.push_back(word);
  const bool constant = !words.empty() && words.front() == "const";
  if (words.size() != (constant ? 3U : 2U))
    return invalid("write 'TYPE name' or 'const TYPE name', as in 'ptr x'");

  Param param{.name = words.back()};
  GANTRY_TRY(parse_type(words[words.size() - 2], param));
  if (!is_identifier(param.name)) return invalid("'{}' is not a C++ identifier", param.name);
  if (constant) {
    if (param.kind != ParamKind::kScalar) {
      return invalid("'const' makes a compile-time constant, which must be a scalar; leave it out");
    }
    param.kind = ParamKind::kConstant;
  }
  return param;
}

}  // namespace

std::string Param::to_string() const {
  if (kind == ParamKind::kPointer) return "ptr " + name;
  if (kind == ParamKind::kBytes) return fmt::format("bytes{} {}", size, name);
  return fmt::format("{}{} {}", kind == ParamKind::kConstant ? "const " : "", gantry::to_string(type), name);
}

Result<Signature> Signature::parse(std::span<const std::string> params,
                                   std::span<const std::string> dynamic) {
  if (params.size() > kMaxParams)
    return invalid("{} parameters; a kernel takes at most {}", params.size(), kMaxParams);
  Signature signature;
  std::uint32_t bytes = 0;
  for (const std::string& text : params) {
    auto param = parse_param(text);
    if (!param.ok()) return within(fmt::format("parameter '{}'", text), param.status());
    if (signature.find(param->name)) return invalid("parameter '{}' is declared twice", param->name);
    if (param->is_passed()) bytes += param->size;
    signature.params_.push_back(std::move(param).value());
  }
  if (bytes > kMaxParamBytes)
    return invalid("the parameters take {} bytes; the limit is {}", bytes, kMaxParamBytes);
  for (const std::string& name : dynamic) {
    const auto index = signature.find(name);
    if (!index) return invalid("dynamic names '{}', which is not a parameter ({})", name, signature.names());
    Param& param = signature.params_[*index];
    if (!param.has_hint())
      return invalid("dynamic names '{}', but only integers and pointers have hints", name);
    param.dynamic = true;
  }
  return signature;
}

std::optional<std::size_t> Signature::find(std::string_view name) const {
  const auto found = std::ranges::find(params_, name, &Param::name);
  if (found == params_.end()) return std::nullopt;
  return found - params_.begin();
}

std::string Signature::names() const {
  std::string names;
  for (const Param& param : params_) names += (names.empty() ? "" : ", ") + param.name;
  return names;
}

}  // namespace gantry

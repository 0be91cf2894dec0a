#include "common/signature.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <sstream>

#include "common/errors.h"
#include "gantry/launch.h"

namespace gantry {
namespace {

bool is_identifier(std::string_view name) {
  constexpr std::string_view kAllowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return !name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos && name.front() > '9';
}

// `inside` is the text between the brackets, such as "f32, 2", with any spaces.
Status parse_tensor(std::string inside, Param& param) {
  std::ranges::replace(inside, ',', ' ');
  std::istringstream stream(inside);
  std::string element;
  std::string rest;
  std::int64_t rank = 0;
  stream >> element >> rank;
  const auto type = parse_scalar_type(element);
  if (!type || stream >> rest || rank < 1 || rank > std::int64_t{kMaxRank})
    return invalid("write 'tensor<TYPE, RANK> name', with a scalar type and a rank from 1 to {}", kMaxRank);
  param.part = TensorPart::kBase;
  param.element = *type;
  param.rank = rank;
  return {};
}

// `inside` is the text between the brackets, such as "f32", with any spaces.
Status parse_pointee(const std::string& inside, Param& param) {
  param.pointee = parse_scalar_type(boost::trim_copy(inside));
  if (param.pointee) return {};
  return invalid(
      "write 'ptr<TYPE> name', with one of i8 to i64, u8 to u64, f16, bf16, f32, f64 and bool, or 'ptr name' "
      "for any other type");
}

void add_parts(std::vector<Param>& params) {
  const Param base = params.back();
  for (const TensorPart part : {TensorPart::kExtent, TensorPart::kStride}) {
    for (int i = 0; i < base.rank; ++i) {
      params.push_back(
          {.name = fmt::format("{}.{}[{}]", base.name, part == TensorPart::kExtent ? "shape" : "strides", i),
           .kind = ParamKind::kScalar,
           .type = ScalarType::kI64,
           .part = part});
    }
  }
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
    return invalid(
        "unknown type '{}'; use ptr, ptr<TYPE>, i8 to i64, u8 to u64, f16, bf16, f32, f64, bool, bytesN or "
        "tensor<TYPE, RANK>",
        type);
  }
  param.kind = ParamKind::kBytes;
  const auto [end, problem] = std::from_chars(type.begin() + kBytes.size(), type.end(), param.size);
  if (problem != std::errc{} || end != type.end() || param.size == 0 || param.size > kMaxParamBytes) {
    return invalid("the N of bytesN is a size from 1 to {}", kMaxParamBytes);
  }
  return {};
}

Result<Param> parse_param(std::string text) {
  std::string inside;
  if (const std::size_t open = text.find('<'), close = text.find('>'); open < close && close < text.size()) {
    inside = text.substr(open + 1, close - open - 1);
    text.replace(open, close - open + 1, " ");
  }
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; words.size() < 4 && stream >> word;) words.push_back(word);
  const bool constant = !words.empty() && words.front() == "const";
  if (words.size() != (constant ? 3U : 2U))
    return invalid("write 'TYPE name' or 'const TYPE name', as in 'ptr x'");

  Param param{.name = words.back()};
  const std::string& type = words[words.size() - 2];
  if (type != "tensor" && !inside.empty()) {
    if (type != "ptr") return invalid("only a tensor takes <TYPE, RANK>, and only a ptr takes <TYPE>");
    GANTRY_TRY(parse_pointee(inside, param));
  }
  GANTRY_TRY(type == "tensor" ? parse_tensor(inside, param) : parse_type(type, param));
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
  if (rank != 0) return fmt::format("tensor<{}, {}> {}", gantry::to_string(element), rank, name);
  if (pointee) return fmt::format("ptr<{}> {}", gantry::to_string(*pointee), name);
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
    if (param->is_passed()) bytes += param->declared_size();
    signature.params_.push_back(std::move(param).value());
    add_parts(signature.params_);
  }
  if (signature.params_.size() > kMaxParams) {
    return invalid("{} parameters, with each extent and stride; a kernel takes at most {}",
                   signature.params_.size(), kMaxParams);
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

std::string Signature::declared_names() const {
  std::string names;
  for (const Param& param : params_) {
    if (param.is_declared()) names += (names.empty() ? "" : ", ") + param.name;
  }
  return names;
}

std::vector<std::string> Signature::declarations() const {
  std::vector<std::string> declarations;
  for (const Param& param : params_) {
    if (param.is_declared()) declarations.push_back(param.to_string());
  }
  return declarations;
}

}  // namespace gantry

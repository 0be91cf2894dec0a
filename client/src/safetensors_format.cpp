// The safetensors format: the length of a JSON header, the header, and little-endian tensors.
#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "client/src/tensor_file.h"
#include "common/errors.h"
#include "common/text.h"

namespace gantry::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

// In the order of ScalarType.
constexpr auto kSafetensorsTypes = std::to_array<std::string_view>(
    {"I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64", "BOOL"});

bool has_counts(const nlohmann::json& entry, const char* key) {
  return entry.contains(key) && entry[key].is_array() &&
         std::ranges::all_of(entry[key],
                             [](const nlohmann::json& count) { return count.is_number_unsigned(); });
}

Result<TensorData> parse_entry(const std::string& name, const nlohmann::json& entry, std::string_view data) {
  const std::string shown = printable(name);
  if (!entry.contains("dtype") || !entry["dtype"].is_string() || !has_counts(entry, "shape") ||
      !has_counts(entry, "data_offsets") || entry["data_offsets"].size() != 2) {
    return invalid("tensor '{}' needs a dtype, a shape and two data_offsets", shown);
  }
  const auto dtype = entry["dtype"].get<std::string>();
  const auto* type = std::ranges::find(kSafetensorsTypes, dtype);
  if (type == kSafetensorsTypes.end())
    return invalid("tensor '{}' has type {}, which Gantry lacks; save its bytes as U8", shown,
                   printable(dtype));
  const auto begin = entry["data_offsets"][0].get<std::uint64_t>();
  const auto end = entry["data_offsets"][1].get<std::uint64_t>();
  if (begin > end) return invalid("tensor '{}' ends before it begins", shown);
  if (end > data.size()) {
    return invalid("the file is cut short: tensor '{}' ends at byte {} of the data, which has {}", shown, end,
                   data.size());
  }
  TensorData tensor{name, static_cast<ScalarType>(type - kSafetensorsTypes.begin()),
                    entry["shape"].get<std::vector<std::int64_t>>(),
                    bytes_of(data.substr(begin, end - begin))};
  GANTRY_TRY(check_size(tensor));
  return tensor;
}

Status refuse_other_file(std::string_view file) {
  std::string_view what = "no JSON header starts at byte 8";
  if (file.starts_with("PK")) what = "it is a zip archive, such as a .npz or a PyTorch checkpoint";
  if (file.starts_with("version https://git-lfs")) what = "it is a Git LFS pointer; run `git lfs pull`";
  return invalid("not a safetensors file or a .npy file: {}", what);
}

}  // namespace

std::string_view safetensors_name(ScalarType type) {
  return kSafetensorsTypes.at(static_cast<std::size_t>(type));
}

Result<std::vector<TensorData>> parse_safetensors(std::string_view file) {
  std::uint64_t length = 0;
  if (file.size() <= sizeof length) return invalid("the file is cut short: it has {} bytes", file.size());
  if (file[sizeof length] != '{') return refuse_other_file(file);
  std::memcpy(&length, file.data(), sizeof length);
  file.remove_prefix(sizeof length);
  if (length > file.size())
    return invalid("the file is cut short: it has {} of its header's {} bytes", file.size(), length);
  const auto header = nlohmann::json::parse(file.substr(0, length), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) return invalid("the header is not valid JSON");

  std::vector<TensorData> tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    auto tensor = parse_entry(name, entry, file.substr(length));
    GANTRY_TRY(tensor);
    tensors.push_back(std::move(tensor).value());
  }
  return tensors;
}

}  // namespace gantry::detail

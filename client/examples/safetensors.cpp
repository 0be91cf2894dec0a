#include "client/examples/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>
#include <string_view>

#include "common/errors.h"
#include "common/files.h"

namespace gantry::example {
namespace {

using Json = nlohmann::json;
using HeaderLength = std::uint64_t;
static_assert(std::endian::native == std::endian::little);

bool has_counts(const Json& entry, const char* key) {
  return entry.contains(key) && entry[key].is_array() &&
         std::ranges::all_of(entry[key], [](const Json& count) { return count.is_number_unsigned(); });
}

Result<StoredTensor> parse_tensor(const std::string& name, const Json& entry, std::string_view data) {
  if (!entry.contains("dtype") || !entry["dtype"].is_string() || !has_counts(entry, "shape") ||
      !has_counts(entry, "data_offsets") || entry["data_offsets"].size() != 2) {
    return invalid("tensor '{}' needs a dtype, a shape and two data_offsets", name);
  }
  const auto begin = entry["data_offsets"][0].get<std::uint64_t>();
  const auto end = entry["data_offsets"][1].get<std::uint64_t>();
  if (begin > end) return invalid("tensor '{}' ends before it begins", name);
  if (end > data.size()) {
    return invalid("the file is cut short: tensor '{}' ends at byte {} of the data, which has {}", name, end,
                   data.size());
  }
  return StoredTensor{entry["dtype"].get<std::string>(), entry["shape"].get<Shape>(),
                      std::string(data.substr(begin, end - begin))};
}

Result<StoredTensors> parse(std::string_view file) {
  HeaderLength length = 0;
  if (file.size() <= sizeof length) return invalid("the file is cut short: it has {} bytes", file.size());
  std::memcpy(&length, file.data(), sizeof length);
  file.remove_prefix(sizeof length);
  if (file.front() != '{') return invalid("not a safetensors file: no JSON header starts at byte 8");
  if (length > file.size()) {
    return invalid("the file is cut short: it has {} of its header's {} bytes", file.size(), length);
  }
  const Json header = Json::parse(file.substr(0, length), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) return invalid("the header is not valid JSON");

  StoredTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    auto tensor = parse_tensor(name, entry, file.substr(length));
    GANTRY_TRY(tensor);
    tensors.emplace(name, std::move(*tensor));
  }
  return tensors;
}

}  // namespace

Result<StoredTensors> read_safetensors(const std::filesystem::path& path) {
  const auto file = read_file(path);
  GANTRY_TRY(file);
  auto tensors = parse(*file);
  if (!tensors.ok()) return within(path.string(), tensors.status());
  return tensors;
}

Status write_safetensors(const std::filesystem::path& path, const StoredTensors& tensors) {
  Json entries = Json::object();
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    entries[name] = {{"dtype", tensor.type},
                     {"shape", tensor.shape},
                     {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
    data += tensor.bytes;
  }
  std::string header = entries.dump();
  // Readers that map the file want the data aligned.
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const HeaderLength length = header.size();
  return write_file(path, std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data);
}

}  // namespace gantry::example

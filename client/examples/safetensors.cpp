#include "client/examples/safetensors.h"

#include <nlohmann/json.hpp>

#include "client/src/tensor_file.h"
#include "common/errors.h"
#include "common/files.h"
#include "common/text.h"

namespace gantry::example {

Result<StoredTensors> read_safetensors(const std::filesystem::path& path) {
  const auto file = detail::TensorFile::read(path);
  GANTRY_TRY(file);
  StoredTensors tensors;
  for (const auto& [name, type, shape, bytes] : file->tensors())
    tensors[name] = {std::string(detail::safetensors_name(type)),
                     {shape.begin(), shape.end()},
                     std::string(text_of(bytes))};
  return tensors;
}

Status write_safetensors(const std::filesystem::path& path, const StoredTensors& tensors) {
  auto entries = nlohmann::json::object();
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
  const std::uint64_t length = header.size();
  return write_file(path, std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data);
}

}  // namespace gantry::example

// The tensors in a .safetensors or .npy file, which is told by its contents. Immutable.
#pragma once

#include <filesystem>
#include <memory>

#include "gantry/published.h"

namespace gantry::detail {

class TensorFile {
 public:
  // An error starts with the path.
  static Result<TensorFile> read(const std::filesystem::path& path);

  // By name. They view this object's memory.
  std::span<const TensorData> tensors() const { return tensors_; }
  // No name means the only one.
  Result<const TensorData*> find(std::string_view name) const;

 private:
  // Read, not mapped: a trainer may be overwriting the file.
  std::unique_ptr<std::string> bytes_;
  std::vector<TensorData> tensors_;
};

// That its bytes are what its type and shape take.
Status check_size(const TensorData& tensor);
// The index of a name; of the only one, if it is empty.
Result<std::size_t> choose_tensor(std::span<const std::string> names, std::string_view name);

// "F16" and so on.
std::string_view safetensors_name(ScalarType type);
Result<std::vector<TensorData>> parse_safetensors(std::string_view file);
bool is_npy(std::string_view file);
// Puts the elements in this machine's byte order, and with the last dimension contiguous.
Result<TensorData> parse_npy(std::string& file);

}  // namespace gantry::detail

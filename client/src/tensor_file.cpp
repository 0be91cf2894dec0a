#include "client/src/tensor_file.h"

#include <algorithm>

#include "common/errors.h"
#include "common/files.h"
#include "common/scalar.h"
#include "common/text.h"

namespace gantry::detail {

Result<TensorFile> TensorFile::read(const std::filesystem::path& path) {
  auto bytes = read_file(path);
  GANTRY_TRY(bytes);
  TensorFile file;
  file.bytes_ = std::make_unique<std::string>(std::move(bytes).value());
  if (is_npy(*file.bytes_)) {
    auto tensor = parse_npy(*file.bytes_);
    GANTRY_TRY(within(path.string(), tensor.status()));
    file.tensors_ = {std::move(tensor).value()};
    return file;
  }
  auto tensors = parse_safetensors(*file.bytes_);
  GANTRY_TRY(within(path.string(), tensors.status()));
  file.tensors_ = std::move(tensors).value();
  return file;
}

Result<const TensorData*> TensorFile::find(std::string_view name) const {
  std::vector<std::string> names(tensors_.size());
  std::ranges::transform(tensors_, names.begin(), &TensorData::name);
  const auto index = choose_tensor(names, name);
  GANTRY_TRY(index);
  return &tensors_[*index];
}

Status check_size(const TensorData& tensor) {
  const auto refuse = [&](const std::string& cause) {
    return invalid("tensor '{}': {}", printable(tensor.name), cause);
  };
  if (tensor.type > ScalarType::kBool) return refuse("its type is unknown");
  if (tensor.shape.size() > kMaxRank) return refuse(fmt::format("it has more than {} dimensions", kMaxRank));
  std::uint64_t bytes = size_of(tensor.type);
  for (const std::int64_t extent : tensor.shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes))
      return refuse("an extent is negative or too large");
  }
  if (bytes == tensor.bytes.size()) return {};
  return refuse(fmt::format("it has {} bytes, but its type and shape take {}", tensor.bytes.size(), bytes));
}

Result<std::size_t> choose_tensor(std::span<const std::string> names, std::string_view name) {
  if (name.empty() && names.size() == 1) return 0;
  if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  constexpr std::size_t kListed = 8;
  std::string listed;
  for (const std::string& each : names.first(std::min(names.size(), kListed)))
    listed += fmt::format("{}'{}'", listed.empty() ? ": " : ", ", printable(each));
  return error(Code::kNotFound, "{}; there are {}{}{}",
               name.empty() ? "name a tensor" : fmt::format("no tensor is named '{}'", printable(name)),
               names.size(), listed, names.size() > kListed ? ", ..." : "");
}

}  // namespace gantry::detail

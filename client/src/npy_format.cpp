// NumPy's format: a magic string, a version, the length of a header that is a Python dictionary, and one
// array.
#include <algorithm>
#include <charconv>
#include <cstring>

#include "client/src/tensor_file.h"
#include "common/errors.h"
#include "common/scalar.h"
#include "common/text.h"

namespace gantry::detail {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// The text from the value of a key on; empty if the key is missing.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  const std::size_t colon = at == std::string_view::npos ? at : header.find(':', at);
  return header.substr(std::min(
      header.size(), colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1)));
}

// From a description such as "<f4".
std::optional<ScalarType> npy_type(std::string_view description) {
  if (description.size() != 3 || std::string_view("<>|=").find(description[0]) == std::string_view::npos)
    return std::nullopt;
  if (description.substr(1) == "b1") return ScalarType::kBool;
  return parse_scalar_type(fmt::format("{}{}", description[1], 8 * (description[2] - '0')));
}

std::optional<std::vector<std::int64_t>> npy_shape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos) return std::nullopt;
  text = text.substr(1, text.find(')') - 1);
  std::vector<std::int64_t> shape;
  // Python 2 wrote an L after each number.
  for (std::size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto [end, problem] = std::from_chars(&text[at], text.data() + text.size(), shape.emplace_back());
    if (problem != std::errc()) return std::nullopt;
    at = end - text.data();
  }
  return shape;
}

void from_fortran_order(std::span<char> data, std::span<const std::int64_t> shape, std::size_t element) {
  const std::string stored(data.begin(), data.end());
  std::vector<std::int64_t> index(shape.size());
  for (std::size_t from = 0; from < stored.size(); from += element) {
    std::size_t to = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) to = to * shape[axis] + index[axis];
    std::memcpy(&data[to * element], &stored[from], element);
    for (std::size_t axis = 0; axis < shape.size() && ++index[axis] == shape[axis]; ++axis) index[axis] = 0;
  }
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(kNpyMagic); }

Result<TensorData> parse_npy(std::string& file) {
  const Status cut_short = invalid("the file is cut short: it has {} bytes", file.size());
  constexpr std::size_t kLengthAt = kNpyMagic.size() + 2;
  if (file.size() < kLengthAt + 4) return cut_short;
  const int version = static_cast<unsigned char>(file[kNpyMagic.size()]);
  if (version < 1 || version > 3) return invalid("its .npy version is {}, and Gantry reads 1 to 3", version);
  const std::size_t header_at = kLengthAt + (version == 1 ? 2 : 4);
  std::size_t length = 0;
  std::memcpy(&length, &file[kLengthAt], header_at - kLengthAt);
  if (length > file.size() - header_at) return cut_short;
  const std::string_view header = std::string_view(file).substr(header_at, length);

  const std::string_view quoted = value_of(header, "descr");
  const auto shape = npy_shape(value_of(header, "shape"));
  const std::string_view order = value_of(header, "fortran_order");
  if (quoted.empty() || !shape || !(order.starts_with("True") || order.starts_with("False")))
    return invalid("its header needs descr, fortran_order and shape");
  const std::string_view description = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const auto type = npy_type(description);
  if (!type) {
    return invalid("its elements are {}, not integers, floats or bools",
                   quoted[0] == '[' ? "records" : fmt::format("'{}'", printable(shorten(description, 20))));
  }

  const std::span data = std::span(file).subspan(header_at + length);
  TensorData tensor{"array", *type, *shape, std::as_bytes(data)};
  const std::size_t element = size_of(*type);
  if (const Status fits = check_size(tensor); !fits.ok()) {
    double wanted = static_cast<double>(element);
    for (const std::int64_t extent : *shape) wanted *= static_cast<double>(extent);
    return wanted > static_cast<double>(data.size()) ? within("the file is cut short", fits) : fits;
  }
  for (std::size_t at = 0; description[0] == '>' && at < data.size(); at += element)
    std::ranges::reverse(data.subspan(at, element));
  if (order.starts_with("True")) from_fortran_order(data, *shape, element);
  return tensor;
}

}  // namespace gantry::detail

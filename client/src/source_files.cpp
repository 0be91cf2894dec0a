#include "client/src/source_files.h"

#include <array>
#include <fstream>

#include "common/errors.h"
#include "common/module/code.h"

namespace gantry::detail {

namespace fs = std::filesystem;

Result<std::string> read_limited(const fs::path& path, std::size_t limit, std::string_view limit_name) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 64 << 10> block{};
  while (file && bytes.size() <= limit)
    bytes.append(block.data(), file.read(block.data(), block.size()).gcount());
  if (bytes.size() > limit) {
    return error(Code::kResourceExhausted, "{}: larger than {} bytes, {}", path.string(), limit, limit_name);
  }
  if (file.eof()) return bytes;
  const int number = errno;
  const Status failure = system_error("read " + path.string(), number);
  return failure.code() == Code::kInternal ? Status(Code::kInvalidArgument, failure.message()) : failure;
}

Result<Source> with_headers(std::string code, const HeaderSearch& search) {
  Source source{std::move(code)};
  if (module::kind_of(source.code) == module::CodeKind::kSource)
    GANTRY_TRY(move_into(source.found, find_headers(source.code, search)));
  return source;
}

Result<Source> read_source(const fs::path& path, HeaderSearch& search) {
  auto code = read_limited(path, kMaxSourceBytes, "the limit for a kernel's source");
  GANTRY_TRY(code);
  GANTRY_TRY(move_into(search.source_folder, folder_of(path)));
  return with_headers(std::move(*code), search);
}

Result<fs::path> folder_of(const fs::path& file) {
  std::error_code problem;
  fs::path folder = fs::canonical(file.parent_path() / ".", problem);
  if (problem) return system_error("find the folder of " + file.string(), problem.value());
  return folder;
}

}  // namespace gantry::detail

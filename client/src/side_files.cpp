#include "client/src/side_files.h"

#include <random>

#include "common/errors.h"
#include "common/files.h"
#include "common/sha256.h"
#include "common/text.h"

namespace gantry::detail {
namespace {

// Gives a name that any file system takes, and that no numbered folder has.
std::filesystem::path file_name_for(std::string_view name) {
  constexpr std::size_t kMostBytes = 200;
  std::string file = printable(name.substr(name.rfind('/') + 1));
  file.resize(shorten(file, kMostBytes).size());
  return file.find_first_not_of(".0123456789") == std::string::npos ? "_" + file : file;
}

Status make_folder(const std::filesystem::path& folder) {
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  return problem ? system_error("make the folder " + folder.string(), problem.value()) : Status();
}

}  // namespace

SideFiles::SideFiles(const std::filesystem::path& job_file)
    : folder_(job_file.string() + ".files"),
      partial_(fmt::format("{}.{:08x}.partial", folder_.string(), std::random_device()())) {}

SideFiles::~SideFiles() {
  std::error_code ignored;
  std::filesystem::remove_all(partial_, ignored);
}

Result<std::filesystem::path> SideFiles::place(std::string_view name) {
  const std::filesystem::path file = file_name_for(name);
  std::filesystem::path path = file;
  for (int number = 2; !digests_.try_emplace(path).second; ++number) path = std::to_string(number) / file;
  GANTRY_TRY(make_folder((partial_ / path).parent_path()));
  return path;
}

Result<std::string> SideFiles::add(std::string_view name, std::string_view bytes) {
  const std::string digest = sha256(bytes);
  for (const auto& [path, known] : digests_) {
    if (known == digest && path.filename() == file_name_for(name))
      return (folder_.filename() / path).string();
  }
  const auto path = place(name);
  GANTRY_TRY(path);
  GANTRY_TRY(write_file(partial_ / *path, bytes));
  digests_[*path] = digest;
  return (folder_.filename() / *path).string();
}

Result<SideFiles::Started> SideFiles::start(std::string_view name) {
  const auto path = place(name);
  GANTRY_TRY(path);
  auto file = OutputFile::create(partial_ / *path);
  GANTRY_TRY(file);
  return Started{folder_.filename() / *path, std::move(*file)};
}

Status SideFiles::commit() {
  for (const auto& [path, digest] : digests_) GANTRY_TRY(make_folder((folder_ / path).parent_path()));
  for (const auto& [path, digest] : digests_) {
    std::error_code problem;
    std::filesystem::rename(partial_ / path, folder_ / path, problem);
    if (problem) return system_error("write " + (folder_ / path).string(), problem.value());
  }
  return {};
}

}  // namespace gantry::detail

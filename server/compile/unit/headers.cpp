#include "server/compile/unit/headers.h"

#include <algorithm>

#include "common/errors.h"
#include "common/files.h"
#include "gantry/v1/kernel.pb.h"
#include "server/compile/unit/source.h"
#include "server/compile/unit/text.h"

namespace gantry::compile {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxPathBytes = 1024;
constexpr std::size_t kMaxFileNameBytes = 255;
constexpr std::size_t kMaxLevelsUp = 64;
constexpr std::size_t kMaxIncludeFolders = 256;

std::size_t levels_up(const fs::path& normal) { return std::count(normal.begin(), normal.end(), ".."); }

// Gives the path in its normal form, in which any ".." comes first.
Result<fs::path> relative_path(const std::string& text) {
  const auto is_unfit = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  if (!text.empty() && text.size() <= kMaxPathBytes && std::ranges::none_of(text, is_unfit)) {
    fs::path path = fs::path(text).lexically_normal();
    const auto is_long = [](const fs::path& part) { return part.native().size() > kMaxFileNameBytes; };
    if (path.is_relative() && levels_up(path) <= kMaxLevelsUp &&
        std::none_of(path.begin(), path.end(), is_long))
      return path;
  }
  return invalid(
      "name it by a relative path from the source's folder, such as 'lib/a.h' or '../include', with at most "
      "{} bytes, {} times '..', and no quotes or backslashes",
      kMaxPathBytes, kMaxLevelsUp);
}

Result<fs::path> header_path(const std::string& name) {
  auto path = relative_path(name);
  if (path.ok() && (!path->has_filename() || path->filename() == "." || path->filename() == ".."))
    return invalid("that is a folder; name it by a relative path such as 'lib/a.h'");
  return path;
}

// Gives the source's folder enough folders above it for paths that climb `levels`.
Result<fs::path> place_source(const std::string& source_dir, std::size_t levels) {
  fs::path known;
  if (!source_dir.empty()) {
    const auto path = relative_path(source_dir);
    if (!path.ok() || levels_up(*path) != 0) {
      return invalid("source_dir '{}' is not the end of a folder's path, such as 'engine/board'",
                     quotable(source_dir));
    }
    for (const fs::path& part : *path) {
      if (!part.empty() && part != ".") known /= part;
    }
  }
  fs::path folder = "gantry-headers";
  for (std::size_t depth = std::distance(known.begin(), known.end()); depth < levels; ++depth)
    folder /= "gantry-unnamed";
  return known.empty() ? folder : folder / known;
}

Status check_no_file_is_a_folder(const std::map<std::string, std::string>& files) {
  for (const auto& [name, text] : files) {
    const auto inner = files.lower_bound(name + '/');
    if (inner != files.end() && inner->first.starts_with(name + '/')) {
      return invalid("header '{}' is also the folder of header '{}'", quotable(name), quotable(inner->first));
    }
  }
  return {};
}

Status make_folder(const fs::path& folder) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem == std::errc::not_a_directory || problem == std::errc::file_exists)
    return invalid("'{}' names both a header and a folder", quotable(folder.filename().string()));
  return problem ? system_error("make a folder for headers", problem.value()) : Status();
}

}  // namespace

Result<HeaderTree> HeaderTree::of(const v1::KernelDefinition& kernel,
                                  std::span<const std::string> more_folders) {
  std::vector<std::string> named(kernel.include_dirs().begin(), kernel.include_dirs().end());
  named.insert(named.end(), more_folders.begin(), more_folders.end());
  if (named.size() > kMaxIncludeFolders)
    return invalid("{} include folders; a kernel can have {}", named.size(), kMaxIncludeFolders);
  std::size_t levels = 0;
  std::vector<fs::path> folders;
  for (const std::string& name : named) {
    if (name.starts_with('/')) {
      return invalid(
          "include folder '{}' is absolute, and the daemon reads no file of a client's; send its files in "
          "`headers`, and name it by a relative path, as Gantry's client libraries do",
          quotable(name));
    }
    const auto path = relative_path(name);
    GANTRY_TRY(within(fmt::format("include folder '{}'", quotable(name)), path.status()));
    levels = std::max(levels, levels_up(folders.emplace_back(*path)));
  }
  std::vector<std::pair<fs::path, std::string_view>> headers;
  for (const auto& [name, bytes] : kernel.headers()) {
    const auto path = header_path(name);
    GANTRY_TRY(within(fmt::format("header '{}'", quotable(name)), path.status()));
    levels = std::max(levels, levels_up(headers.emplace_back(*path, bytes).first));
  }

  HeaderTree tree;
  GANTRY_TRY(move_into(tree.source_folder, place_source(kernel.source_dir(), levels)));
  for (const fs::path& folder : folders)
    tree.include_folders.push_back((tree.source_folder / folder).lexically_normal());
  for (const auto& [path, bytes] : headers) {
    auto text = clean_source(bytes);
    // Headers are gathered from every branch of an #if, so this one may never be read.
    if (!text.ok()) text = fmt::format("#error {}\n", text.status().message());
    const fs::path name =
        (tree.source_folder / path).lexically_normal().lexically_relative(tree.source_folder);
    if (name.filename() == "." || name.filename() == "..")
      return invalid("header '{}' is also a folder of source_dir", quotable(path.string()));
    if (!tree.files.emplace(name, std::move(*text)).second)
      return invalid("header '{}': another header has the same path", quotable(path.string()));
  }
  GANTRY_TRY(check_no_file_is_a_folder(tree.files));
  return tree;
}

Status HeaderTree::write(const fs::path& scratch) const {
  GANTRY_TRY(make_folder(scratch / source_folder));
  for (const auto& [name, text] : files) GANTRY_TRY(write_named_header(scratch / source_folder, name, text));
  for (const fs::path& folder : include_folders) GANTRY_TRY(make_folder(scratch / folder));
  return {};
}

std::vector<fs::path> HeaderTree::first_folders() const {
  return include_folders.empty() ? std::vector{source_folder} : include_folders;
}

bool HeaderTree::searches_source_folder(std::span<const fs::path> folders) const {
  return std::ranges::any_of(folders,
                             [&](const fs::path& folder) { return folder / "" == source_folder / ""; });
}

Status write_header(const fs::path& path, std::string_view text) {
  GANTRY_TRY(make_folder(path.parent_path()));
  return write_file(path, text);
}

Status write_named_header(const fs::path& folder, std::string_view name, std::string_view text) {
  return write_header((folder / name).lexically_normal(), fmt::format("{}{}\n", begin_part(name), text));
}

}  // namespace gantry::compile

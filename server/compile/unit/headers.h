// A kernel's own headers, laid out in the scratch folder as they lay around the source on the client's disk.
// A compiler then resolves every #include by its usual rules, and finds no other file of the client's.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gantry/status.h"

namespace gantry::v1 {
class KernelDefinition;
}

namespace gantry::compile {

// A checked tree of headers. It is a plain value, and none of its paths leaves the scratch folder.
struct HeaderTree {
  // `more_folders` are those of the -I options.
  static Result<HeaderTree> of(const v1::KernelDefinition& kernel, std::span<const std::string> more_folders);

  // Writes the files, and makes every folder that the other members name.
  Status write(const std::filesystem::path& scratch) const;
  // The folders that a compiler searches ahead of the system's. A kernel that names no include folder has the
  // source's. A compiler searches `source_folder` after the system's in any case.
  std::vector<std::filesystem::path> first_folders() const;
  // Whether the source's folder is among `folders`. g++ drops a -I whose folder -idirafter names again.
  bool searches_source_folder(std::span<const std::filesystem::path> folders) const;

  // The text of each header, by its path from the source's folder. No text starts with a byte-order mark.
  std::map<std::string, std::string> files;
  // These two are paths from the scratch folder.
  std::filesystem::path source_folder;
  std::vector<std::filesystem::path> include_folders;
};

// What a backend calls the file that it writes into HeaderTree::source_folder.
inline constexpr std::string_view kSourceFile = "gantry-source.cu";

// Writes a file, and makes the folders that it lies in.
Status write_header(const std::filesystem::path& path, std::string_view text);
// Writes a header under a #line with its name, which keeps the scratch folder out of logs and of __FILE__.
Status write_named_header(const std::filesystem::path& folder, std::string_view name, std::string_view text);

}  // namespace gantry::compile

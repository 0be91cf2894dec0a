// A file that is written under a temporary name and then renamed, so that a reader sees the old file or the
// whole new one. Its owner uses it from one thread at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>

#include "common/descriptor.h"
#include "gantry/status.h"

namespace gantry {

// The errors of all methods name the path.
class OutputFile {
 public:
  // A symbolic link stays, and its target is replaced. A pipe or a device is written to directly.
  static Result<OutputFile> create(const std::filesystem::path& path);

  OutputFile(OutputFile&& other) noexcept
      : path_(std::move(other.path_)),
        partial_(std::exchange(other.partial_, {})),
        descriptor_(std::move(other.descriptor_)) {}
  // Unless commit() has succeeded, this removes what was written.
  ~OutputFile();

  Status append(std::string_view bytes);
  // Moves the place where append() writes, and writes there. A gap reads as zeros. It fails for a pipe.
  Status write_at(std::uint64_t offset, std::string_view bytes);
  // Gives the file its name, once its bytes are on the disk.
  Status commit();

 private:
  OutputFile() = default;
  Status failure() const;

  std::filesystem::path path_;
  std::filesystem::path partial_;  // Empty if there is nothing to rename or remove.
  Descriptor descriptor_;
};

}  // namespace gantry

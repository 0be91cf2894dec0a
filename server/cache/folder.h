// The cache's folder, which other daemons may share and which may hold other files. Every call blocks.
// Any thread may read; one at a time does the rest.
//
// Nothing is locked: a file appears whole, by a rename, and a reader checks what it finds. An entry's
// modification time is its last use. Each call opens the folder anew, so it may be deleted at any time.
#pragma once

#include <filesystem>
#include <optional>

#include "common/descriptor.h"
#include "server/cache/entry.h"

namespace gantry::cache {

// $XDG_CACHE_HOME/gantry, or ~/.cache/gantry.
Result<std::filesystem::path> default_folder();

class Folder {
 public:
  Folder(std::filesystem::path path, std::uint64_t max_bytes)
      : path_(std::move(path)), max_bytes_(max_bytes) {}

  // NOT_FOUND for a plain miss.
  Result<Entry> read(const Key& key) const;
  // Makes the folder if need be, replaces any file for the key, and keeps to the bound.
  Status write(const Entry& entry);
  void mark_used(const Key& key) const;
  // Deletes abandoned temporary files, and the least recently used entries if the bound is passed.
  Status sweep();

 private:
  // Refuses a folder that others can write to, since cached code is run.
  Result<Descriptor> open() const;

  std::filesystem::path path_;
  std::uint64_t max_bytes_;
  // What may be written before the next sweep.
  std::uint64_t allowance_ = 0;
};

}  // namespace gantry::cache

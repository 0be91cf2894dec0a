// The folder that keeps the results of tuning, in one file for each workload's key. Any number of processes
// may use the folder at once, and anyone may delete its files.
//
// A file is a StoredResult of store.proto, and then a checksum that also covers the key and the store's
// version. A change to what a field means, or to how candidates are timed or judged, needs a new version.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "gantry/tune.h"

namespace gantry::tuning {

// The place of one result. tune() owns it, and its thread uses it.
class StoredTuning {
 public:
  // An empty folder stands for the default of TuneOptions::store_dir.
  StoredTuning(const std::string& folder, std::string key);

  // Gives nothing if the file is missing, damaged, of another version, or for another number of candidates.
  std::optional<Tuning> load(std::size_t candidates) const;
  // A reader sees the old file or the whole new one.
  Status save(const Tuning& tuning) const;

 private:
  std::string checksum(std::string_view body) const;

  std::filesystem::path folder_;  // It is empty if the user has no home.
  std::string key_;
};

}  // namespace gantry::tuning

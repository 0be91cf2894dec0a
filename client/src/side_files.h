// The folder beside a saved job, which holds its kernels' code and its buffers' contents.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "common/output_file.h"

namespace gantry::detail {

// Files gather in a temporary folder, and commit() moves them to their places, so a failure before that
// disturbs no earlier job. A call of Client::save_job() owns the object, and uses it from one thread.
class SideFiles {
 public:
  // The folder of the job file "a.json" is "a.json.files".
  explicit SideFiles(const std::filesystem::path& job_file);
  SideFiles(const SideFiles&) = delete;
  SideFiles& operator=(const SideFiles&) = delete;
  // Removes what has not been committed.
  ~SideFiles();

  // Adds a file with the last part of that name, unless the same file has been added. It gives the file's
  // path from the job's folder. Where different files have one name, the later ones go into numbered folders.
  Result<std::string> add(std::string_view name, std::string_view bytes);

  // A file that its owner writes in pieces, and commits before the folder is.
  struct Started {
    std::string path;  // From the job's folder.
    OutputFile file;
  };
  Result<Started> start(std::string_view name);

  // Replaces the files of the same names in the folder, and leaves any others alone.
  Status commit();

 private:
  // Chooses a new path inside the folder, and makes the temporary folders for it.
  Result<std::filesystem::path> place(std::string_view name);

  std::filesystem::path folder_;
  std::filesystem::path partial_;
  // The SHA-256 of each file by its path inside the folder. A file that start() gave has none.
  std::map<std::filesystem::path, std::string> digests_;
};

}  // namespace gantry::detail

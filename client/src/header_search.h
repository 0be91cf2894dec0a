// Reads the headers that a kernel's source includes, and names them as the daemon's compilers will look for
// them: by their paths from the source's folder. Safe from any thread.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "gantry/kernel.h"
#include "gantry/status.h"

namespace gantry::detail {

// Where one kernel's headers are looked for. Its paths are absolute, so a reload finds the same files from
// any working folder.
struct HeaderSearch {
  // The folder of the source. Code that has no file counts as lying in the first include folder.
  std::filesystem::path source_folder{};
  std::vector<std::filesystem::path> include_dirs{};
  // The kernel's -D options, each as a #define would give it, since an #include may name a macro.
  std::vector<std::string> macros{};
  // The headers whose text the kernel gives, which win over files.
  std::map<std::string, std::string> given{};
};

// Takes the -I options out of `options`, and gives their folders. A folder that does not exist is left out,
// as a compiler leaves it. Relative paths start from `base`.
Result<std::vector<std::string>> take_include_options(std::vector<std::string>& options,
                                                      const std::filesystem::path& base = {});

// Gives the search for a spec whose -I options have become `include_dirs`. It leaves the source's folder
// unset.
Result<HeaderSearch> search_for(const KernelSpec& spec);

// The fields are those of v1::ReloadKernel.
struct FoundHeaders {
  std::map<std::string, std::string> headers{};
  std::vector<std::string> include_dirs{};
  std::string source_dir{};
  std::vector<std::string> absent_headers{};

  friend bool operator==(const FoundHeaders&, const FoundHeaders&) = default;
};

// Follows each #include of the code, whatever #if is around it, and leaves what it does not find to the
// compiler. A name in quotes is looked for beside its includer, in the include folders and beside the source.
// One in angle brackets is looked for in the include folders.
Result<FoundHeaders> find_headers(std::string_view code, const HeaderSearch& search);

}  // namespace gantry::detail

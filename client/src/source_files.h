// Reads a kernel's source from disk, with the headers that it includes. Safe from any thread.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "client/src/header_search.h"

namespace gantry::detail {

inline constexpr std::size_t kMaxSourceBytes = 64 << 20;

// Reads a whole file, which may be a pipe. The error for one above the limit ends with `limit_name`.
Result<std::string> read_limited(const std::filesystem::path& path, std::size_t limit,
                                 std::string_view limit_name);

// A kernel's code, and the headers that were read for it.
struct Source {
  std::string code{};
  FoundHeaders found{};

  friend bool operator==(const Source&, const Source&) = default;
};

// Gives the code with its headers. Code that is not CUDA C++ has none.
Result<Source> with_headers(std::string code, const HeaderSearch& search);

// Does as with_headers() does with a file's contents, and makes the file's folder that of the search.
Result<Source> read_source(const std::filesystem::path& path, HeaderSearch& search);

// Gives a file's folder, in a form that does not depend on how the path was spelt.
Result<std::filesystem::path> folder_of(const std::filesystem::path& file);

}  // namespace gantry::detail

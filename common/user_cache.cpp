#include "common/user_cache.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace gantry {

std::optional<std::filesystem::path> user_cache_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && cache[0] == '/') return cache;
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/')
    return std::filesystem::path(home) / ".cache";
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 16 << 10> texts{};
  getpwuid_r(geteuid(), &account, texts.data(), texts.size(), &found);
  if (found == nullptr) return std::nullopt;
  return std::filesystem::path(account.pw_dir) / ".cache";
}

}  // namespace gantry

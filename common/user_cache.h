// Where a user's programs keep what they can make again.
#pragma once

#include <filesystem>
#include <optional>

namespace gantry {

// Gives $XDG_CACHE_HOME, or else .cache in $HOME or in the home folder of the user's account. A variable
// counts only if it is an absolute path. It gives nothing for a user without a home. Any thread may call it.
std::optional<std::filesystem::path> user_cache_folder();

}  // namespace gantry

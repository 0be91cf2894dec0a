// Runs the machine's C++ compiler. Safe from any thread.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gantry/status.h"

namespace gantry::compile {

// Runs `c++` in `folder`, with nothing of this process's environment but PATH, and returns what it printed.
// If it fails, that text is the message of an INVALID_ARGUMENT.
Result<std::string> run_cxx(const std::filesystem::path& folder, const std::vector<std::string>& arguments);

}  // namespace gantry::compile

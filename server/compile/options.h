// The compiler options that a kernel may ask for. Others could read or write files, or break the launch.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "gantry/status.h"

namespace gantry::compile {

// Takes nvcc's short, long and two-word spellings, and gives one word each in NVRTC's long spelling.
Result<std::vector<std::string>> normalize_options(std::span<const std::string> words);

}  // namespace gantry::compile

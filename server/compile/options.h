// The compiler options that a kernel may ask for. Others could read or write files, or break the launch.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "gantry/status.h"

namespace gantry::compile {

struct Options {
  // Lines of #define and #undef. As options, macros such as T or N would also rewrite the preludes.
  std::string directives;
  // The rest, one word each in NVRTC's long spelling. Macros that configure a prelude are among them: NDEBUG,
  // and those with reserved names.
  std::vector<std::string> words;
};

// Takes nvcc's short, long and two-word spellings.
Result<Options> parse_options(std::span<const std::string> words);

}  // namespace gantry::compile

// The compiler options that a kernel may ask for. Others are refused, because they could read or write files,
// or break the launch. The functions are pure.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "gantry/status.h"

namespace gantry::compile {

struct Options {
  // The macros, as lines of #define and #undef. As options, macros such as T or N would also rewrite the
  // preludes.
  std::string directives;
  // The other options, one word each in NVRTC's long spelling. Macros that configure a prelude are among
  // them: NDEBUG, and those with reserved names.
  std::vector<std::string> words;
  // The folders of the -I options, in order and unchecked.
  std::vector<std::string> include_folders;
  // The kernel asks for nvcc's extended lambdas. The other compilers have no such option.
  bool extended_lambda = false;
};

// Takes nvcc's short, long and two-word spellings. The error for any other option lists those that are
// allowed.
Result<Options> parse_options(std::span<const std::string> words);

// Gives the macros among Options::words as lines of #define and #undef.
std::string macro_directives(std::span<const std::string> options);
// Gives Options::words with the standard and the architecture added, in a spelling that NVRTC and nvcc share.
// It refuses an -arch that is not the target's.
Result<std::vector<std::string>> gpu_options(std::span<const std::string> words, const std::string& target);

}  // namespace gantry::compile

// The name under which compilers know a kernel's source. Compiled code carries it to the worker, in the text
// of a failed assert.
#pragma once

#include <string_view>

namespace gantry::protocol {

// It stands in for the name of the user's file, so that kernels which differ only in that share their code.
inline constexpr std::string_view kUserPart = "<source>";

}  // namespace gantry::protocol

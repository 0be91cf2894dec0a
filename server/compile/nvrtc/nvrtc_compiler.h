// Compiles a kernel with NVRTC into a cubin. The functions never touch a GPU, and any thread may call them.
//
// Each gives FAILED_PRECONDITION if no CUDA toolkit is installed, and UNIMPLEMENTED in a build without one.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gantry/status.h"
#include "server/compile/unit/unit.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// The error about host code starts with these words.
inline constexpr std::string_view kHostCode = "this is host code, which NVRTC does not take";

// Code that does not compile gives INVALID_ARGUMENT with the compiler's log. The unit's headers must have
// been written.
Result<protocol::Image> compile_for_gpu(const Unit& unit);

// The version covers NVRTC and the toolkit's headers. It holds no path.
Result<std::string> gpu_compiler_version(std::string_view target);

// Loads NVRTC, and gives the folders that it will read.
Result<std::vector<std::filesystem::path>> gpu_compiler_folders();

}  // namespace gantry::compile

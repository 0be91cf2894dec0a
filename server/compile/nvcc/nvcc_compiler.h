// Compiles a kernel with nvcc, which also takes a file that holds host code. That code is parsed and never
// built. The functions need nvcc and the host device's C++ compiler, and never touch a GPU. Any thread may
// call them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gantry/status.h"
#include "server/compile/unit/unit.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// Code that does not compile gives INVALID_ARGUMENT with the compiler's log. The unit's headers must have
// been written. nvcc searches `first_folders`, which are some of the unit's, ahead of the system's.
Result<protocol::Image> compile_with_nvcc(const Unit& unit,
                                          const std::vector<std::filesystem::path>& first_folders);

// Whether nvcc and the C++ compiler that it needs are installed. It runs nothing.
bool has_nvcc();

// Names nvcc, and also the C++ compiler, whose headers nvcc reads. The text holds no path.
Result<std::string> nvcc_version();

// The folders that nvcc reads, besides those of the C++ compiler.
Result<std::vector<std::filesystem::path>> nvcc_folders();

}  // namespace gantry::compile

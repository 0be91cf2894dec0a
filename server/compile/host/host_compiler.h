// Compiles a kernel with the machine's C++ compiler into a shared object that the host device runs.
#pragma once

#include <string>

#include "gantry/status.h"
#include "server/compile/unit.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// INVALID_ARGUMENT with the compiler's log for code that does not compile.
Result<protocol::Image> compile_for_host(const Unit& unit);

// Covers the compiler, its flags and the headers that stand in for CUDA's. It holds no path.
Result<std::string> host_compiler_version();

}  // namespace gantry::compile

// Compiles a kernel with the machine's C++ compiler into a shared object that the host device runs.
#pragma once

#include <span>
#include <string>

#include "common/files.h"
#include "gantry/status.h"
#include "server/compile/unit/unit.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// Code that does not compile gives INVALID_ARGUMENT with the compiler's log. A machine without g++ gives
// FAILED_PRECONDITION. The unit's headers must have been written.
Result<protocol::Image> compile_for_host(const Unit& unit);

// Names the C++ compiler and its target, without any path. Gantry's flags and headers are covered by
// compiler_version().
Result<std::string> host_compiler_version();

// The files of include/, which the build embeds.
std::span<const EmbeddedFile> host_headers();

}  // namespace gantry::compile

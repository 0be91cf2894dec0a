// The compiler's front door: it turns one variant of a kernel into an image that a device can load. Source
// goes through unit/ and choice.h to the backend in host/, nvrtc/ or nvcc/, and compiled code goes to
// module/.
//
// These functions run in the calling process, with no confinement and no limit, and any thread may call them.
// The daemon reaches them through gantry-compiler, which has both.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "gantry/status.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

inline constexpr std::string_view kHostTarget = "host";
// This is the message of the RESOURCE_EXHAUSTED that compile() gives when a compiler could get no more
// memory.
inline constexpr std::string_view kOutOfMemory = "the compiler ran out of memory";

// `scratch` is an empty folder for the compilers' files. A mistake in the kernel or its declaration is
// INVALID_ARGUMENT.
Result<protocol::Image> compile(const protocol::CompileRequest& request,
                                const std::filesystem::path& scratch);

// Gives the version that goes into cache keys; CompileResponse.version says what it covers.
Result<std::string> compiler_version(std::string_view target);

}  // namespace gantry::compile

// Compiles one variant in this process, with no confinement and no limit. Safe from any thread.
// The daemon reaches it through gantry-compiler, which has both.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "gantry/status.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

inline constexpr std::string_view kHostTarget = "host";
// The message of a RESOURCE_EXHAUSTED that has this cause.
inline constexpr std::string_view kOutOfMemory = "the compiler ran out of memory";

// `scratch` is an empty folder. A mistake in the kernel or its declaration is INVALID_ARGUMENT.
Result<protocol::Image> compile(const protocol::CompileRequest& request,
                                const std::filesystem::path& scratch);

// See CompileResponse.version.
Result<std::string> compiler_version(std::string_view target);

}  // namespace gantry::compile

// Makes a compiled module ready to load: assembles PTX and Tile IR, finds the entry, and refuses mutable
// variables where they can be seen. Safe from any thread.
#pragma once

#include <filesystem>

#include "gantry/status.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// The request's code is PTX, a cubin, a fatbin or Tile IR. Its declaration is checked when it is loaded.
Result<protocol::Image> compile_module(const protocol::CompileRequest& request,
                                       const std::filesystem::path& scratch);

}  // namespace gantry::compile

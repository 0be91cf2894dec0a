// Chooses the compiler for a unit of source, and what to try when it fails: the overload that the declaration
// means, nvcc in place of NVRTC, or C++17 to see whether C++20 is at fault. Any thread may call the function.
#pragma once

#include "gantry/status.h"
#include "server/compile/unit/unit.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// Gives an image with its `choice`, or one compiler's log for explain(). The unit's headers must have been
// written. The unit is left as the last compile took it.
Result<protocol::Image> compile_unit(const protocol::CompileRequest& request, Unit& unit);

}  // namespace gantry::compile

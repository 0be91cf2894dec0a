// Refuses a kernel that needs what Gantry does not have.
#pragma once

#include <string_view>

#include "gantry/status.h"
#include "server/compile/ptx/ptx.h"

namespace gantry::compile {

// Gives INVALID_ARGUMENT if the entry, or a function that it may call, uses a texture or a surface, or calls
// the device's CUDA runtime. What the module's other kernels do does not count.
Status refuse_missing_features(const Ptx& ptx, std::string_view entry);

}  // namespace gantry::compile

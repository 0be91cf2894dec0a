// A kernel's spec as the daemon takes it.
#pragma once

#include "gantry/kernel.h"
#include "gantry/status.h"
#include "gantry/v1/kernel.pb.h"

namespace gantry::detail {

// Protobuf refuses a whole message for one string that is not.
bool is_utf8(const std::string& text);

Status describe(const KernelSpec& spec, v1::KernelDefinition& kernel);

}  // namespace gantry::detail

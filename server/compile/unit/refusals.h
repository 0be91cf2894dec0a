// Gantry's words for what no kernel may do, which are the same whichever compiler comes upon it. The
// functions are pure, and each gives INVALID_ARGUMENT.
#pragma once

#include <cstddef>
#include <string_view>

#include "gantry/status.h"

namespace gantry::compile {

Status refuse_textures();
Status refuse_device_launch();

// The entry reads a __constant__ variable that nothing gives a value.
Status refuse_unset_constant(std::string_view name);
// The definition's `variables` name something that is no __constant__ variable.
Status refuse_value_for(std::string_view name);
Status refuse_value_of_size(std::string_view name, std::size_t variable_bytes, std::size_t value_bytes);

}  // namespace gantry::compile

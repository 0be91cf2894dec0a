// Finds a kernel among a compiled module's symbols. The functions are pure. A symbol can be made to take the
// demangler long, so the supervisor does not call them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "gantry/status.h"

namespace gantry::module {

// Gives the name as source would write it, without a function's types: "ns::fill<float, 4>".
std::string source_name(std::string_view symbol);

// Whether `name` is the symbol itself or its source name, however that is spaced.
bool has_name(std::string_view symbol, std::string_view name);

// Gives the kernel's symbol. `entry` is a symbol or a source name, or empty for the only kernel. An error
// lists the kernels that there are.
Result<std::string> find_entry(std::string_view entry, std::span<const std::string> symbols);

}  // namespace gantry::module

// Gives __constant__ variables the values of a kernel's definition, and refuses a kernel that keeps any other
// state outside buffers, since that state would differ between variants and vanish at eviction. A value
// becomes part of the code, so it lasts as long as the code does, and belongs to no other definition.
//
// PTX does not say which variables are const. One that the code writes to is plainly not; about the others
// the compiler is asked, by name. A function's static has no name outside it, so only its uses tell.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "gantry/status.h"
#include "server/compile/ptx/ptx.h"
#include "server/compile/unit/unit.h"

namespace gantry::compile {

// Compiles the unit with `text` after it, and gives the log.
using Probe = std::function<Result<std::string>(const std::string& text)>;

// Makes each value the initial one of the __constant__ variable with that name or symbol.
Status set_variables(std::string& ptx, const std::map<std::string, std::string>& values);

// Gives INVALID_ARGUMENT, naming the first mutable variable that the entry reaches. It calls `probe` at most
// once.
Status refuse_mutable_variables(const Ptx& ptx, std::string_view entry, const Unit& unit, const Probe& probe);

}  // namespace gantry::compile

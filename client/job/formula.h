// The formulas of a job's candidates, such as "cdiv(n, TILE)". See docs/tuning.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "gantry/status.h"

namespace gantry::job {

// Gives the value of a name in a formula, or says why it has none.
using ValueOfName = std::function<Result<std::int64_t>(std::string_view name)>;

// Whether the text is one name, as C spells names.
bool is_name(std::string_view text);

// Computes a formula in 64-bit integers, with C's precedence. An overflow or a division by zero is an error.
// It is safe on any bytes.
Result<std::int64_t> evaluate(std::string_view formula, const ValueOfName& value_of);

}  // namespace gantry::job

// Single values as JSON writes them: fitting a job file's Literal to a type.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/json_tree.h"
#include "common/scalar.h"
#include "gantry/status.h"

namespace gantry::job {

// JSON has no such numbers, so jobs write them as the strings "inf", "-inf" and "nan".
std::optional<double> parse_non_finite(std::string_view text);

// Fails for an integer that does not fit 64 bits.
Result<Number> to_number(const Literal& literal);
// Gives the literal's bits in that type, by the rules of gantry::encode().
Result<std::uint64_t> to_bits(ScalarType type, const Literal& literal);

}  // namespace gantry::job

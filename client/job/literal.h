// A value as a job file writes it, before it is known which type it has to fit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "common/scalar.h"
#include "gantry/status.h"

namespace gantry::job {

// An integer that neither 64 bits nor a double holds exactly.
struct HugeInteger {
  std::string digits;
};

using Literal = std::variant<Number, HugeInteger>;

// JSON has no such numbers, so jobs write them as the strings "inf", "-inf" and "nan".
std::optional<double> parse_non_finite(std::string_view text);

Result<Number> to_number(const Literal& literal);
// As gantry::encode().
Result<std::uint64_t> to_bits(ScalarType type, const Literal& literal);

}  // namespace gantry::job

#include "client/job/literal.h"

#include <limits>

#include "common/errors.h"

namespace gantry::job {

std::optional<double> parse_non_finite(std::string_view text) {
  if (text == "inf") return std::numeric_limits<double>::infinity();
  if (text == "-inf") return -std::numeric_limits<double>::infinity();
  if (text == "nan") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

Result<Number> to_number(const Literal& literal) {
  if (const auto* huge = std::get_if<HugeInteger>(&literal)) {
    return invalid("{0} does not fit 64 bits; for the nearest floating-point value, write {0}.0",
                   huge->digits);
  }
  return std::get<Number>(literal);
}

Result<std::uint64_t> to_bits(ScalarType type, const Literal& literal) {
  const auto number = to_number(literal);
  GANTRY_TRY(number);
  return encode(type, *number);
}

}  // namespace gantry::job

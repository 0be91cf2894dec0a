// A divisibility hint: a power of two that divides an integer or an address.
#pragma once

#include <bit>
#include <cstdint>

#include "common/errors.h"

namespace gantry {

class Hint {
 public:
  static constexpr std::uint32_t kMaxInferredLog2 = 4;
  static constexpr std::uint32_t kMaxLog2 = 8;

  // Divisor 1, which says nothing.
  constexpr Hint() = default;

  // Two's complement keeps a value's trailing zeros, so the sign makes no difference.
  static constexpr Hint infer(std::uint64_t value) {
    return from_log2(std::countr_zero(value | (1U << kMaxInferredLog2)));
  }
  static constexpr Hint from_log2(std::uint32_t log2) {
    Hint hint;
    hint.log2_ = static_cast<std::uint8_t>(log2);
    return hint;
  }
  static Result<Hint> from_divisor(std::uint64_t divisor) {
    if (std::has_single_bit(divisor) && divisor <= (1U << kMaxLog2))
      return from_log2(std::countr_zero(divisor));
    return invalid("hint {} is not a power of two from 1 to {}", divisor, 1U << kMaxLog2);
  }

  constexpr std::uint32_t log2() const { return log2_; }
  constexpr std::uint32_t divisor() const { return 1U << log2_; }
  constexpr bool holds_for(std::uint64_t value) const { return (value & (divisor() - 1)) == 0; }

  friend constexpr auto operator<=>(Hint, Hint) = default;

 private:
  std::uint8_t log2_ = 0;
};

}  // namespace gantry

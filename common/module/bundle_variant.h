// One variant of a bundle, checked against the kernel's declaration: what it assumes of a launch, what it is
// passed, and how it is launched. A compiled module on its own is a bundle of one. These types are plain
// values.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/hint.h"
#include "common/signature.h"
#include "gantry/launch.h"

namespace gantry::module {

// How a condition of a variant's `when` compares, and how a manifest writes each relation.
enum class Relation : std::uint8_t { kEqual, kUnequal, kLess, kAtMost, kGreater, kAtLeast };
inline constexpr std::array<std::string_view, 6> kRelations{"==", "!=", "<", "<=", ">", ">="};

// One condition on one parameter, which a launch must meet to use the variant.
struct Assumption {
  enum class Kind : std::uint8_t { kEquals, kDivisible, kDisjoint, kFits, kOutside, kCompares };

  Kind kind = Kind::kEquals;
  std::uint32_t param = 0;
  // The bits that the parameter equals, its divisor, or the bits of the lowest value that fits or that is
  // ruled out. For kCompares, the bits of what the parameter is compared with.
  std::uint64_t value = 0;
  // The highest value that fits or that is ruled out, less the lowest.
  std::uint64_t span = 0;
  // The type that the parameter must fit, for kFits, or that it is compared in, for kCompares.
  ScalarType type = ScalarType::kI32;
  Relation relation = Relation::kEqual;
  // Unless this is 0, kCompares compares the parameter's remainder with 0.
  std::uint64_t modulus = 0;

  bool operator==(const Assumption&) const = default;

  // Whether an argument meets the condition. This does not serve kDisjoint, which takes a whole tensor.
  bool holds_for(std::uint64_t bits) const {
    if (kind == Kind::kDivisible) return (bits & (value - 1)) == 0;
    if (kind == Kind::kCompares) return compares(bits);
    return (bits - value <= span) != (kind == Kind::kOutside);
  }
  // Does the work of holds_for() for kCompares.
  bool compares(std::uint64_t bits) const;
};

// One parameter of the compiled function.
struct Passed {
  std::string text;  // The argument as the manifest writes it.
  // Its type as the function has it. It has a name only if it is a declared parameter.
  Param as{};
  // Where its value comes from: a parameter, or else literals[index].
  bool is_literal = false;
  std::uint32_t index = 0;
  // Where the passed bytes start in that value. A bf16 that is cut from an f32 is its upper half.
  std::uint32_t first_byte = 0;
};

// A pointer parameter whose buffer must have this many bytes for each block of the grid.
struct Scratch {
  std::uint32_t param = 0;
  std::uint32_t bytes_per_block = 0;
};

struct BundleVariant {
  std::vector<Assumption> assumptions;  // Those about constants come first.
  std::vector<Passed> args;
  std::vector<std::uint64_t> literals;
  std::vector<Scratch> scratch;
  std::optional<Dim3> block;
  std::optional<Dim3> cluster;
  bool grid_counts_clusters = false;
  bool cooperative = false;
  bool waits = false;
  std::uint32_t shared_bytes = 0;

  // Gives one value for each parameter: its hint's value, a constant's bits, or 0.
  std::vector<std::uint64_t> values(const Signature& signature) const;
  // Ranks variants: it is higher for one that assumes more.
  std::uint32_t strength() const;
  // Whether `other` holds for every launch that this one holds for.
  bool implies(const BundleVariant& other) const;
  // Compares `args` with the sizes of the compiled function's parameters.
  Status check_params(std::span<const std::uint32_t> sizes) const;
};

}  // namespace gantry::module

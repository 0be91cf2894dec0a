#include "common/module/bundle_variant.h"

#include <fmt/format.h>

#include <algorithm>
#include <compare>

#include "common/errors.h"

namespace gantry::module {
namespace {

using Kind = Assumption::Kind;

// A bound follows from a tighter one, and being a multiple follows from being a multiple of more.
bool condition_follows(const Assumption& wanted, const Assumption& known) {
  if (wanted == known) return true;
  if (known.relation == Relation::kEqual && known.modulus == 0) return wanted.compares(known.value);
  if (wanted.relation != known.relation) return false;
  if (wanted.relation > Relation::kUnequal) return wanted.compares(known.value);
  if (wanted.modulus == 0 || known.modulus == 0) return false;
  return (wanted.relation == Relation::kEqual ? known.modulus % wanted.modulus
                                              : wanted.modulus % known.modulus) == 0;
}

bool follows(const Assumption& wanted, const Assumption& known) {
  if (wanted.param != known.param) return false;
  if (known.kind == Kind::kEquals) return wanted.holds_for(known.value);
  if (wanted.kind == Kind::kCompares)
    return known.kind == Kind::kCompares && condition_follows(wanted, known);
  if (wanted.kind == Kind::kOutside) {
    const bool knows_as_much =
        known.kind == Kind::kOutside || (known.kind == Kind::kDivisible && wanted.span == 0);
    return knows_as_much && !known.holds_for(wanted.value) && !known.holds_for(wanted.value + wanted.span);
  }
  if (known.kind != wanted.kind) return false;
  return known.kind == Kind::kDisjoint ||
         (wanted.holds_for(known.value) && wanted.holds_for(known.value + known.span));
}

}  // namespace

bool Assumption::compares(std::uint64_t bits) const {
  if (modulus != 0) {
    const bool negative = is_signed_integer(type) && static_cast<std::int64_t>(bits) < 0;
    return ((negative ? 0 - bits : bits) % modulus == 0) == (relation == Relation::kEqual);
  }
  const std::partial_ordering order = decode(type, bits) <=> decode(type, value);
  switch (relation) {
    case Relation::kEqual:
      return std::is_eq(order);
    case Relation::kUnequal:
      return std::is_neq(order);
    case Relation::kLess:
      return std::is_lt(order);
    case Relation::kAtMost:
      return std::is_lteq(order);
    case Relation::kGreater:
      return std::is_gt(order);
    case Relation::kAtLeast:
      return std::is_gteq(order);
  }
  return false;
}

std::vector<std::uint64_t> BundleVariant::values(const Signature& signature) const {
  std::vector<std::uint64_t> result;
  for (const Param& param : signature.params()) result.push_back(param.has_hint() ? 1 : 0);
  for (const Assumption& assumption : assumptions) {
    std::uint64_t& value = result[assumption.param];
    if (!signature.params()[assumption.param].is_passed() || assumption.kind == Kind::kDivisible) {
      value = assumption.value;
    } else if (assumption.kind == Kind::kEquals) {
      value = assumption.value == 1 ? kEqualsOne : Hint::infer(assumption.value).divisor();
    }
  }
  return result;
}

std::uint32_t BundleVariant::strength() const {
  std::uint32_t total = 0;
  for (const Assumption& assumption : assumptions) {
    if (assumption.kind == Kind::kDisjoint || assumption.kind == Kind::kCompares) ++total;
    if (assumption.kind == Kind::kDivisible) total += std::countr_zero(assumption.value);
    // A fixed value ranks above every divisor that it has.
    if (assumption.kind == Kind::kEquals)
      total += Hint::one().strength() + std::countr_zero(assumption.value | 1U << Hint::kMaxLog2);
  }
  return total;
}

bool BundleVariant::implies(const BundleVariant& other) const {
  return std::ranges::all_of(other.assumptions, [&](const Assumption& wanted) {
    return std::ranges::any_of(assumptions, [&](const Assumption& known) { return follows(wanted, known); });
  });
}

Status BundleVariant::check_params(std::span<const std::uint32_t> sizes) const {
  if (sizes.size() != args.size()) {
    return invalid("the declaration passes {} parameters, but the compiled kernel takes {}{}", args.size(),
                   sizes.size(), sizes.empty() ? "" : fmt::format(", of {} bytes", fmt::join(sizes, ", ")));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == args[i].as.declared_size()) continue;
    return invalid("'{}' is declared with {} bytes, but parameter {} of the compiled kernel has {}",
                   args[i].text, args[i].as.declared_size(), i + 1, sizes[i]);
  }
  return {};
}

}  // namespace gantry::module

#include "server/launch/bundle_variants.h"

#include <fmt/format.h>

#include <set>

#include "common/bytes.h"
#include "server/launch/tensors.h"
#include "server/launch/validation.h"

namespace gantry::launch {
namespace {

using module::Assumption;
using Assumed = Assumption::Kind;

// Tile code can compute wrong block indices in a larger grid, so cuTile's own launcher refuses one too. Only
// the first axis of a grid can be this long.
constexpr std::uint32_t kMaxTileGrid = (1U << 24) - 1;

std::string as_text(const Param& param, std::uint64_t bits) {
  return format_number(decode(param.type, bits));
}

std::string condition_text(const Param& param, const Assumption& condition) {
  return fmt::format("{}{} {} {}", param.name,
                     condition.modulus != 0 ? fmt::format(" % {}", condition.modulus) : "",
                     module::kRelations.at(static_cast<std::size_t>(condition.relation)),
                     param.kind == ParamKind::kPointer ? "null" : as_text(param, condition.value));
}

std::string as_text(const Param& param, const Assumption& assumption) {
  switch (assumption.kind) {
    case Assumed::kEquals:
      return fmt::format("{} = {}", param.name, as_text(param, assumption.value));
    case Assumed::kDivisible:
      return fmt::format("{} {} {}", param.name,
                         param.kind == ParamKind::kPointer ? "aligned to" : "a multiple of",
                         assumption.value);
    case Assumed::kDisjoint:
      return param.name + " with no two indices for one element";
    case Assumed::kOutside:
      if (assumption.span == 0)
        return fmt::format("{} other than {}", param.name, as_text(param, assumption.value));
      return fmt::format("{} outside {}..{}", param.name, as_text(param, assumption.value),
                         as_text(param, assumption.value + assumption.span));
    case Assumed::kCompares:
      return condition_text(param, assumption);
    default:
      return fmt::format("{} within {}", param.name, to_string(assumption.type));
  }
}

// What is known of one launch.
struct LaunchValues {
  std::uint64_t bits(std::size_t param) const {
    return (declared[param].is_passed() ? params : constants)[program.places[param]];
  }

  // Gives the hint that counts in place of the value, which is so for an overridden or dynamic parameter.
  std::optional<Hint> stand_in(const Assumption& assumption) const {
    if (assumption.kind > Assumed::kDivisible) return std::nullopt;
    if (const std::uint32_t hint = args[assumption.param].hint; hint != 0) return Hint::from_log2(hint - 1);
    return declared[assumption.param].dynamic ? std::optional(Hint()) : std::nullopt;
  }

  bool holds(const Assumption& assumption) const {
    if (const auto hint = stand_in(assumption))
      return assumption.kind == Assumed::kDivisible && hint->divisor() >= assumption.value;
    if (assumption.kind != Assumed::kDisjoint) return assumption.holds_for(bits(assumption.param));
    return has_disjoint_elements(
        {params + program.places[assumption.param] + 1, std::size_t{2} * declared[assumption.param].rank});
  }

  std::string instead_of(const Assumption& assumption) const {
    const Param& param = declared[assumption.param];
    const wire::Argument& arg = args[assumption.param];
    if (const auto hint = stand_in(assumption))
      return arg.hint != 0 ? fmt::format("its hint is overridden with {}", hint->divisor()) : "it is dynamic";
    if (assumption.kind == Assumed::kDisjoint) return "its strides overlap";
    if (param.kind == ParamKind::kPointer && assumption.kind == Assumed::kCompares)
      return arg.buffer == 0 ? "it is null" : "it is a buffer";
    if (param.kind == ParamKind::kPointer) return fmt::format("its offset is {}", arg.value);
    return "it is " + as_text(param, bits(assumption.param));
  }

  const Program& program;
  const std::vector<Param>& declared;
  std::span<const wire::Argument> args;
  const std::uint64_t* params;
  const std::uint64_t* constants;
};

// What the bundle's variants have for a constant that the launch gave another value.
std::string values_built(const LaunchValues& launch, std::size_t constant) {
  const Param& param = launch.declared[constant];
  std::set<std::string> values;
  for (const BundleVariant& built : launch.program.bundle_variants) {
    const std::uint64_t bits = built.key.constants(launch.declared.size())[launch.program.places[constant]];
    values.insert(as_text(param, bits));
    if (param.type != ScalarType::kF64 || bits == launch.bits(constant)) continue;
    const auto rounded = try_encode(ScalarType::kF32, decode(param.type, bits));
    if (rounded && try_encode(param.type, decode(ScalarType::kF32, *rounded)) == launch.bits(constant))
      return fmt::format(", which is {} rounded to a float; pass it as a double", as_text(param, bits));
  }
  return values.size() > 1 ? fmt::format("; the bundle has {}", fmt::join(values, ", ")) : "";
}

[[gnu::cold]] Status why_none_holds(const LaunchValues& launch) {
  const Program& program = launch.program;
  // Other constants make another kernel, so they count for more than anything else.
  const BundleVariant& nearest =
      *std::ranges::min_element(program.bundle_variants, {}, [&](const BundleVariant& built) {
        std::pair<int, int> missed;
        for (const Assumption& each : built.assumptions) {
          if (!launch.holds(each)) ++(launch.declared[each.param].is_passed() ? missed.second : missed.first);
        }
        return missed;
      });
  std::vector<std::string> needs;
  for (const Assumption& assumption : nearest.assumptions) {
    if (launch.holds(assumption)) continue;
    const Param& param = launch.declared[assumption.param];
    needs.push_back(fmt::format("{} ({}{})", as_text(param, assumption), launch.instead_of(assumption),
                                param.is_passed() ? "" : values_built(launch, assumption.param)));
  }
  if (program.bundle_variants.size() == 1)
    return invalid("the kernel was built for {}", fmt::join(needs, ", "));
  return invalid("none of the bundle's {} variants holds; the nearest needs {}",
                 program.bundle_variants.size(), fmt::join(needs, ", "));
}

Status adopt(std::string_view what, const std::optional<Dim3>& built, Dim3& given) {
  if (!built) return {};
  if (given != Dim3{} && given != *built) {
    return invalid("{} {} differs from the {} that the variant was built for; leave it out", what,
                   device::to_string(given), device::to_string(*built));
  }
  given = *built;
  return {};
}

Status check_scratch(const Param& param, const wire::Argument& arg, const Buffers& buffers,
                     std::uint64_t bytes_per_block, std::uint64_t blocks) {
  const Extent* buffer = buffers.find(arg.buffer);
  const std::uint64_t room = buffer != nullptr ? buffer->size - arg.value : 0;
  if (blocks <= room / bytes_per_block) return {};
  return error(Code::kOutOfRange,
               "parameter '{}': the kernel needs {} bytes for each of {} blocks, and has {}", param.name,
               bytes_per_block, blocks, room);
}

}  // namespace

Status pick_bundle_variant(const Program& program, const wire::Launch& launch, const std::uint64_t* params,
                           Specialization& specialization) {
  const std::vector<Param>& declared = program.signature.params();
  const LaunchValues values{program, declared, launch.args, params,
                            specialization.constants(declared.size()).data()};
  for (const BundleVariant& built : program.bundle_variants) {
    if (!std::ranges::all_of(built.assumptions, [&](const Assumption& each) { return values.holds(each); }))
      continue;
    specialization = built.key;
    return {};
  }
  return why_none_holds(values);
}

Status apply_bundle_variant(const Program& program, const BundleVariant& built, const wire::Launch& launch,
                            const Buffers& buffers, const device::Limits& limits, std::uint64_t* params,
                            device::Op& op) {
  std::uint64_t* end = params + program.param_words;
  std::fill(copy_span(std::span(built.literals), end - program.literal_words), end, 0);
  op.param_offsets = built.param_offsets;
  auto& [grid, block, shared_bytes] = op.geometry;
  GANTRY_TRY(adopt("block", built.block, block));
  GANTRY_TRY(adopt("cluster", built.cluster, op.attributes.cluster));
  shared_bytes = std::max(shared_bytes, built.shared_bytes);
  op.attributes.cooperative |= built.cooperative;
  if (built.grid_counts_clusters) {
    const auto times = [](std::uint64_t a, std::uint32_t b) {
      return static_cast<std::uint32_t>(std::min<std::uint64_t>(a * b, UINT32_MAX));
    };
    const Dim3& cluster = op.attributes.cluster;
    grid = {times(grid.x, cluster.x), times(grid.y, cluster.y), times(grid.z, cluster.z)};
  }
  if (op.module->facts().is_tile_code && grid.x > kMaxTileGrid) {
    return invalid("grid {} is over tile code's limit of {} blocks along an axis; split the launch",
                   device::to_string(grid), kMaxTileGrid);
  }
  for (const auto& [param, bytes] : built.scratch) {
    GANTRY_TRY(check_scratch(program.signature.params()[param], launch.args[param], buffers, bytes,
                             device::volume(grid)));
  }
  return check_geometry(op.geometry, op.attributes, limits);
}

const BundleVariant* successor_of(const BundleVariant& built, const Program& next) {
  const auto found = std::ranges::find_if(next.bundle_variants,
                                          [&](const BundleVariant& each) { return built.implies(each); });
  return found == next.bundle_variants.end() ? nullptr : &*found;
}

std::string describe(const Program& program, const BundleVariant& built) {
  std::vector<std::string> parts;
  for (const Assumption& assumption : built.assumptions) {
    if (assumption.kind != Assumed::kFits)
      parts.push_back(as_text(program.signature.params()[assumption.param], assumption));
  }
  return parts.empty() ? "any values" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace gantry::launch

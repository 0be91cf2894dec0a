#include "common/module/manifest.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <map>
#include <sstream>

#include "common/batch_format.h"
#include "common/text.h"

namespace gantry::module {
namespace {

// Every launch may have to test each condition of each variant.
constexpr int kMaxConditions = 256;

template <typename T>
bool parse_whole(const std::string& text, Number& number) {
  T value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  number = value;
  return problem == std::errc{} && end == text.data() + text.size();
}

Result<std::uint64_t> parse_bits(ScalarType type, const std::string& text) {
  if (text == "true" || text == "false") return encode(type, text == "true");
  Number number;
  if (parse_whole<std::int64_t>(text, number) || parse_whole<std::uint64_t>(text, number) ||
      parse_whole<double>(text, number)) {
    return encode(type, number);
  }
  return invalid("'{}' is not a number", printable(text));
}

Result<std::optional<Dim3>> parse_extents(const google::protobuf::RepeatedField<std::uint32_t>& extents) {
  if (extents.empty()) return std::optional<Dim3>();
  if (extents.size() > 3 || std::ranges::count(extents, 0U) != 0)
    return invalid("give 1 to 3 extents, none 0");
  const auto at = [&](int index) { return index < extents.size() ? extents[index] : 1; };
  return std::optional(Dim3{at(0), at(1), at(2)});
}

// The assumption that an integer of type `from` fits the type `to`.
Assumption fits(std::uint32_t param, ScalarType from, ScalarType to) {
  const std::uint64_t lowest = is_signed_integer(from) && is_signed_integer(to) ? ~highest(to) : 0;
  return {Assumption::Kind::kFits, param, lowest, std::min(highest(from), highest(to)) - lowest, to};
}

// Builds one BundleVariant from its entry in a manifest.
class VariantParser {
 public:
  explicit VariantParser(const Signature& signature) : signature_(signature), params_(signature.params()) {}

  Result<BundleVariant> parse(const v1::BundleVariant& variant) {
    GANTRY_TRY(add_each("constants", variant.constants(), &VariantParser::add_constant));
    for (std::uint32_t i = 0; i < params_.size(); ++i) {
      if (!params_[i].is_passed() && !constants_.contains(i))
        return invalid("constants: no value for '{}'", params_[i].name);
    }
    GANTRY_TRY(add_each("hints", variant.hints(), &VariantParser::add_hint));
    GANTRY_TRY(add_each("scratch", variant.scratch(), &VariantParser::add_scratch));
    for (const std::string& name : variant.disjoint()) GANTRY_TRY(within("disjoint", add_disjoint(name)));
    GANTRY_TRY(add_conditions(variant));
    GANTRY_TRY(add_args(variant));
    // Assumptions that rank alike keep the manifest's order.
    std::multimap<std::tuple<bool, std::uint32_t, Assumption::Kind>, Assumption> ranked;
    for (const Assumption& each : made_.assumptions)
      ranked.emplace(std::tuple(params_[each.param].is_passed(), each.param, each.kind), each);
    made_.assumptions.clear();
    for (const auto& [rank, assumption] : ranked) made_.assumptions.push_back(assumption);

    GANTRY_TRY(within("block", move_into(made_.block, parse_extents(variant.block()))));
    GANTRY_TRY(within("cluster", move_into(made_.cluster, parse_extents(variant.cluster()))));
    if (variant.grid_counts_clusters() && !made_.cluster)
      return invalid("grid_counts_clusters needs a cluster");
    made_.grid_counts_clusters = variant.grid_counts_clusters();
    made_.shared_bytes = variant.shared_bytes();
    made_.cooperative = variant.cooperative();
    made_.waits = variant.waits();
    return std::move(made_);
  }

 private:
  Result<std::uint32_t> find(const std::string& name) const {
    if (const auto index = signature_.find(name)) return static_cast<std::uint32_t>(*index);
    return invalid("'{}' is not a parameter ({})", printable(name), signature_.names());
  }

  template <typename Map, typename Add>
  Status add_each(std::string_view key, const Map& entries, Add add) {
    for (const auto& [name, value] : entries) {
      const auto index = find(name);
      GANTRY_TRY(within(key, index.status()));
      GANTRY_TRY(within(fmt::format("{}: '{}'", key, name), (this->*add)(*index, value)));
    }
    return {};
  }

  Status add_constant(std::uint32_t index, const std::string& text) {
    const Param& param = params_[index];
    if (param.is_passed() && (param.kind != ParamKind::kScalar || !is_integer(param.type)))
      return invalid("only a constant or an integer can have a fixed value");
    const auto bits = parse_bits(param.type, text);
    GANTRY_TRY(bits);
    constants_[index] = *bits;
    made_.assumptions.push_back({Assumption::Kind::kEquals, index, *bits});
    return {};
  }

  Status add_hint(std::uint32_t index, std::uint32_t divisor) {
    if (!params_[index].has_hint()) return invalid("only integers and pointers take hints");
    if (constants_.contains(index)) return invalid("it has a fixed value, so leave its hint out");
    GANTRY_TRY(Hint::from_divisor(divisor));
    if (divisor > 1) made_.assumptions.push_back({Assumption::Kind::kDivisible, index, divisor});
    return {};
  }

  Status add_scratch(std::uint32_t index, std::uint32_t bytes) {
    if (params_[index].kind != ParamKind::kPointer) return invalid("it is not a pointer");
    if (bytes != 0) made_.scratch.push_back({index, bytes});
    return {};
  }

  Status add_disjoint(const std::string& name) {
    const auto index = find(name);
    GANTRY_TRY(index);
    if (params_[*index].rank == 0) return invalid("'{}' is not a tensor", name);
    if (std::ranges::any_of(made_.assumptions, [&](const Assumption& other) {
          return other.kind == Assumption::Kind::kDisjoint && other.param == *index;
        })) {
      return invalid("'{}' is listed twice", name);
    }
    made_.assumptions.push_back({Assumption::Kind::kDisjoint, *index});
    return {};
  }

  Status add_conditions(const v1::BundleVariant& variant) {
    if (variant.when_size() > kMaxConditions) return invalid("when: more than {}", kMaxConditions);
    for (const std::string& text : variant.when())
      GANTRY_TRY(within(fmt::format("when: '{}'", printable(text)), add_condition(text)));
    return {};
  }

  Status add_condition(const std::string& text) {
    std::istringstream stream(text);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    const bool has_modulus = words.size() == 5 && words[1] == "%";
    const auto relation =
        words.size() == 3 || has_modulus ? std::ranges::find(kRelations, words.end()[-2]) : kRelations.end();
    if (relation == kRelations.end())
      return invalid("write a condition such as 'n <= 512', 'n % 48 == 0' or 'x != null', with its spaces");
    const auto index = find(words.front());
    GANTRY_TRY(index);
    const Param& param = params_[*index];
    Assumption made{.kind = Assumption::Kind::kCompares,
                    .param = *index,
                    .type = ScalarType::kU64,
                    .relation = static_cast<Relation>(relation - kRelations.begin())};
    const bool is_equality = made.relation <= Relation::kUnequal;
    if (param.kind == ParamKind::kPointer) {
      if (has_modulus || !is_equality || words.back() != "null")
        return invalid("a pointer can only be '== null' or '!= null'; give its alignment in hints");
    } else if (param.kind != ParamKind::kScalar) {
      return invalid("only a pointer, or a number that is no constant, can have a condition");
    } else if (has_modulus) {
      const auto modulus = parse_bits(ScalarType::kU64, words[2]);
      if (!is_integer(param.type) || !modulus.ok() || *modulus == 0 || !is_equality || words.back() != "0")
        return invalid("write an integer's remainder by a positive integer, and then '== 0' or '!= 0'");
      made.type = param.type;
      made.modulus = *modulus;
    } else {
      made.type = param.type;
      GANTRY_TRY(move_into(made.value, parse_bits(param.type, words.back())));
    }
    made_.assumptions.push_back(made);
    return {};
  }

  Status add_args(const v1::BundleVariant& variant) {
    if (std::cmp_greater(variant.args_size(), kMaxParams)) return invalid("args: more than {}", kMaxParams);
    for (const std::string& text : variant.args())
      GANTRY_TRY(within(fmt::format("args: '{}'", printable(text)), add_arg(text)));
    // A plan has as many words for a launch's values as the launch takes in its batch.
    const std::size_t room = sizeof(wire::LaunchItem) / sizeof(std::uint64_t) + params_.size();
    if (made_.literals.size() > room) return invalid("args: more than {} different numbers", room);
    return {};
  }

  Status add_arg(const std::string& text) {
    constexpr std::string_view kExcept = " except ";
    const std::size_t except = text.find(kExcept);
    std::istringstream stream(text.substr(0, except));
    std::string type;
    std::string what;
    std::string rest;
    stream >> type >> what;
    if (stream >> rest) return invalid("write 'NAME', 'TYPE NAME' or 'TYPE NUMBER'");
    if (what.empty()) std::swap(type, what);
    if (except != std::string::npos) GANTRY_TRY(rule_out(what, text.substr(except + kExcept.size())));
    Passed& passed = made_.args.emplace_back(Passed{text});
    if (const auto scalar = parse_scalar_type(type)) {
      passed.as = {.name = {}, .kind = ParamKind::kScalar, .type = *scalar, .size = size_of(*scalar)};
    } else if (!type.empty() && type != "ptr") {
      return invalid("its type must be ptr or a scalar type");
    }
    if (type.empty() || signature_.find(what)) return pass_param(what, !type.empty(), passed);
    if (type == "ptr" && what != "0") return find(what).status();
    const auto bits = parse_bits(passed.as.type, what);
    if (!bits.ok()) return within("it names no parameter", bits.status());
    pass_literal(*bits, passed);
    return {};
  }

  // `range` is "NUMBER" or "LOWEST..HIGHEST".
  Status rule_out(const std::string& name, const std::string& range) {
    const auto index = find(name);
    GANTRY_TRY(index);
    const Param& param = params_[*index];
    if (param.kind != ParamKind::kScalar || !is_integer(param.type))
      return invalid("only an integer that is no constant can have exceptions");
    const std::size_t dots = range.find("..");
    const auto lowest = parse_bits(param.type, range.substr(0, dots));
    GANTRY_TRY(lowest);
    const auto highest = dots == std::string::npos ? lowest : parse_bits(param.type, range.substr(dots + 2));
    GANTRY_TRY(highest);
    if (decode(param.type, *lowest) > decode(param.type, *highest))
      return invalid("write the lowest exception first");
    made_.assumptions.push_back({Assumption::Kind::kOutside, *index, *lowest, *highest - *lowest});
    return {};
  }

  Status pass_param(const std::string& name, bool typed, Passed& passed) {
    const auto index = find(name);
    GANTRY_TRY(index);
    const Param& param = params_[*index];
    passed.index = *index;
    Param& as = passed.as;
    if (!typed) as = param;
    as.name = param.is_declared() && param.is_passed() ? name : "";
    if (param.rank == 0) as.part = TensorPart::kNone;
    if (as.kind == ParamKind::kConstant) as.kind = ParamKind::kScalar;
    const bool scalars =
        as.kind == ParamKind::kScalar && param.kind != ParamKind::kPointer && param.kind != ParamKind::kBytes;
    const bool converts = scalars && as.type != param.type;
    if (converts && param.is_passed() && param.type == ScalarType::kF32 && as.type == ScalarType::kBf16) {
      passed.first_byte = size_of(param.type) - size_of(as.type);
      return {};
    }
    if (scalars ? converts && !(is_integer(as.type) && is_integer(param.type)) : as.kind != param.kind)
      return invalid(
          "it is declared '{}', and only an integer can be passed as another type, or an f32 as bf16",
          param.to_string());
    if (!param.is_passed()) {
      const auto bits =
          converts ? encode(as.type, decode(param.type, constants_[*index])) : constants_[*index];
      GANTRY_TRY(bits);
      pass_literal(*bits, passed);
    } else if (converts) {
      made_.assumptions.push_back(fits(*index, param.type, as.type));
    }
    return {};
  }

  void pass_literal(std::uint64_t bits, Passed& passed) {
    passed.is_literal = true;
    passed.index = std::ranges::find(made_.literals, bits) - made_.literals.begin();
    if (passed.index == made_.literals.size()) made_.literals.push_back(bits);
  }

  const Signature& signature_;
  const std::vector<Param>& params_;
  std::map<std::uint32_t, std::uint64_t> constants_;
  BundleVariant made_;
};

}  // namespace

void add_default_args(const Signature& signature, bool is_tile_code, v1::BundleVariant& variant) {
  if (!variant.args().empty()) return;
  for (const Param& param : signature.params()) {
    if (is_tile_code && param.part != TensorPart::kNone) {
      variant.add_args((param.is_declared() ? "ptr " : "i32 ") + param.name);
    } else if (param.is_passed() && param.is_declared()) {
      variant.add_args(param.name);
    }
  }
}

Result<BundleVariant> parse_variant(const Signature& signature, const v1::BundleVariant& variant) {
  return VariantParser(signature).parse(variant);
}

}  // namespace gantry::module

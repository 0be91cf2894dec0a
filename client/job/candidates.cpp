#include "client/job/candidates.h"

#include <algorithm>
#include <charconv>

#include "client/job/formula.h"
#include "client/job/node.h"
#include "common/errors.h"
#include "common/json_text.h"
#include "common/text.h"

namespace gantry::job {
namespace {

// This bounds a cross product before `where` has thinned it.
constexpr std::size_t kMaxCombinations = 1 << 16;

// What the names in a formula stand for. A candidate's setting hides an argument, which hides `size`.
struct FormulaScope {
  const Settings& settings;
  std::uint32_t size = 0;              // It is 0 in a job.
  const Json::Object* args = nullptr;  // Those of the launch that holds the formula.

  const Json* setting(std::string_view name) const { return find_in(settings, name); }

  Result<std::int64_t> value_of(std::string_view name) const {
    const Json* given = setting(name);
    if (given == nullptr && args != nullptr) {
      given = find_in(*args, name);
      if (given != nullptr && !std::holds_alternative<Literal>(given->value)) given = nullptr;
    }
    if (given == nullptr && size != 0 && name == "size") return size;
    if (given == nullptr) {
      return invalid("{} is neither one of the candidate's settings ({}) nor a number in the launch's args",
                     name, to_string(settings));
    }
    const auto* literal = std::get_if<Literal>(&given->value);
    if (const auto* truth = std::get_if<bool>(std::get_if<Number>(literal))) return *truth ? 1 : 0;
    const auto bits = literal != nullptr ? to_bits(ScalarType::kI64, *literal) : invalid("");
    if (!bits.ok()) return invalid("{} is {}, and formulas compute with integers", name, to_text(*given));
    return static_cast<std::int64_t>(*bits);
  }

  // Gives 0 after an error, which the node keeps.
  std::int64_t compute(const Node& node, std::string_view formula) const {
    const auto value = evaluate(formula, std::bind_front(&FormulaScope::value_of, this));
    if (!value.ok()) node.fail(value.status().message());
    return value.ok() ? *value : 0;
  }

  static const Json* find_in(const Json::Object& object, std::string_view name) {
    const auto found = std::ranges::find_if(object, [&](const auto& member) { return member.first == name; });
    return found == object.end() ? nullptr : &found->second;
  }
};

// Copies the node, with values in place of formulas, and counts those.
Json with_values(const Node& node, FormulaScope scope, std::size_t& formulas) {
  if (const auto* literal = node.get_if<Literal>()) return {*literal};
  if (const auto* text = node.get_if<std::string>()) {
    if (!text->starts_with('=')) return {*text};
    ++formulas;
    const std::string_view formula = std::string_view(*text).substr(1);
    const Json* setting = scope.setting(formula);
    return setting != nullptr ? *setting : Json{Literal(Number(scope.compute(node, formula)))};
  }
  if (node.get_if<Json::Array>() != nullptr)
    return {node.list([&](const Node& element) { return with_values(element, scope, formulas); })};
  if (node.get_if<Json::Object>() == nullptr) return {};
  if (node.optional("launch").present() && scope.args == nullptr)
    scope.args = node.optional("args").get_if<Json::Object>();
  Json::Object members;
  node.each_member([&](std::string_view key, const Node& member) {
    // A step's own `tune` is left out. An argument may have that name too.
    if (key == "tune" && member.optional("candidates").present()) return;
    members.emplace_back(key, with_values(member, scope, formulas));
  });
  return {std::move(members)};
}

Json read_setting_value(const Node& node) {
  if (const auto* literal = node.get_if<Literal>()) return {*literal};
  if (const auto* text = node.get_if<std::string>()) return {*text};
  node.mismatch("a number, true, false or a string");
  return {};
}

// One setting of a cross product.
struct Axis {
  std::string name;
  std::vector<Json> values;
};

// Reads an object whose members each have a value or a list of values.
std::vector<Axis> read_axes(const Node& node) {
  std::vector<Axis> axes;
  node.each_member([&](std::string_view name, const Node& values) {
    if (!is_name(name)) values.fail("a setting's name has letters, digits and _, and starts with no digit");
    const bool is_list = values.get_if<Json::Array>() != nullptr;
    axes.push_back({std::string(name),
                    is_list ? values.list(read_setting_value) : std::vector{read_setting_value(values)}});
    if (axes.back().values.empty()) values.fail("a setting needs at least one value");
  });
  if (axes.empty()) node.fail(R"(a candidate needs a setting, as in {"TILE": [32, 64]})");
  return axes;
}

// The last setting varies fastest, so the first combination has each setting's first value.
Settings combination(const std::vector<Axis>& axes, std::size_t index) {
  Settings settings;
  for (std::size_t i = axes.size(); i-- > 0; index /= axes[i].values.size())
    settings.emplace_back(axes[i].name, axes[i].values[index % axes[i].values.size()]);
  std::ranges::reverse(settings);
  return settings;
}

// A condition is computed only if those before it hold, so one can guard another against a zero.
bool meets_conditions(const Node& where, const FormulaScope& scope) {
  bool meets = true;
  where.list([&](const Node& condition) {
    const std::string text = condition.string();
    meets =
        meets && scope.compute(condition, std::string_view(text).substr(text.starts_with('=') ? 1 : 0)) != 0;
    return meets;
  });
  return meets;
}

// `errors` is where the node keeps its first error.
std::vector<Settings> read_candidates(const Node& tune, std::uint32_t size, std::size_t most,
                                      const Status& errors) {
  const Node listed = tune.required("candidates");
  const auto products =
      listed.get_if<Json::Array>() != nullptr ? listed.list(read_axes) : std::vector(1, read_axes(listed));
  std::vector<Settings> candidates;
  std::size_t combinations = 0;
  for (const std::vector<Axis>& axes : products) {
    std::size_t count = 1;
    for (const Axis& axis : axes) count = std::min(count * axis.values.size(), kMaxCombinations + 1);
    combinations += count;
    if (combinations > kMaxCombinations)
      listed.fail(fmt::format("the settings have more than {} combinations", kMaxCombinations));
    for (std::size_t i = 0; i < count && candidates.size() < most && errors.ok(); ++i) {
      Settings settings = combination(axes, i);
      if (meets_conditions(tune.optional("where"), {settings, size}))
        candidates.push_back(std::move(settings));
    }
  }
  if (candidates.size() > kMaxCandidates)
    listed.fail(
        fmt::format("{} candidates are more than the limit of {}", candidates.size(), kMaxCandidates));
  if (candidates.empty()) {
    tune.fail(products.empty() ? "it has no candidates"
              : size == 0      ? "no candidate meets `where`"
                               : fmt::format("no candidate meets `where` at size {}", size));
  }
  return candidates;
}

std::optional<double> read_tuning_tolerance(const Node& node) {
  if (!node.present()) return std::nullopt;
  const auto bits = to_bits(ScalarType::kF64, node.number());
  const double tolerance = bits.ok() ? std::bit_cast<double>(*bits) : -1;
  if (tolerance < 0) node.fail("a tolerance is a number that is not negative");
  return tolerance;
}

// Collects the tuned parts of one tree.
class PartFinder {
 public:
  PartFinder(const Json& root, std::size_t most) : root_(root, errors_), most_(most) {}

  Result<std::vector<TunedPart>> find() {
    const Node steps = root_.optional("steps");
    std::size_t index = 0;
    if (steps.get_if<Json::Array>() != nullptr)
      steps.list([&](const Node& step) { return add_step(step, index++); });
    add_sizes(root_.optional("model"));
    GANTRY_TRY(errors_);
    return std::move(parts_);
  }

 private:
  // Gives whether the step has candidates.
  bool add_step(const Node& step, std::size_t index) {
    const Node tune = step.optional("tune");
    if (!tune.present()) return false;
    if (!step.optional("launch").present() && !step.optional("batch").present())
      tune.fail("only a launch or a batch can be tuned");
    tune.allow_keys({"candidates", "where", "tolerance", "outputs"});
    const auto outputs = tune.optional("outputs").list([&](const Node& output) {
      std::string name = output.string();
      if (!root_.optional("buffers").optional(name).present())
        output.fail(fmt::format("{} is not one of the job's buffers", quote(name)));
      return name;
    });
    if (add_part({.step = index, .outputs = outputs}, tune, step)) return true;
    tune.fail(R"(the step has no formula, such as "=TILE", so its candidates are all the same)");
    return false;
  }

  // A size without formulas is left as it is.
  void add_sizes(const Node& model) {
    const Node tune = model.optional("tune");
    if (!tune.present()) return;
    tune.allow_keys({"candidates", "where", "tolerance"});
    model.required("sizes").each_member([&](std::string_view key, const Node& items) {
      std::uint32_t rows = 0;
      std::from_chars(key.begin(), key.end(), rows);
      // The description's parser reports any other key.
      if (rows != 0 && std::to_string(rows) == key) add_part({.size = rows}, tune, items);
    });
    if (parts_.empty())
      tune.fail(R"(no size has a formula, such as "=TILE", so its candidates are all the same)");
  }

  // Gives false, and adds nothing, if `work` has no formula.
  bool add_part(TunedPart part, const Node& tune, const Node& work) {
    part.tolerance = read_tuning_tolerance(tune.optional("tolerance"));
    part.candidates = read_candidates(tune, part.size, most_, errors_);
    std::size_t formulas = 0;
    for (const Settings& settings : part.candidates) {
      if (!errors_.ok()) break;
      part.versions.push_back(with_values(work, {settings, part.size}, formulas));
      if (!errors_.ok() && part.versions.size() > 1)
        errors_ = invalid("{}, with {}", errors_.message(), to_string(settings));
    }
    if (formulas != 0) parts_.push_back(std::move(part));
    return formulas != 0;
  }

  Status errors_;
  Node root_;
  std::size_t most_;
  std::vector<TunedPart> parts_;
};

}  // namespace

std::string to_string(const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) {
    const auto* word = std::get_if<std::string>(&value.value);
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name,
                        word != nullptr ? printable(*word) : to_text(value));
  }
  return text;
}

std::string TunedPart::place() const {
  return step ? fmt::format("steps[{}]", *step) : fmt::format("model.sizes.{}", size);
}

Result<std::vector<TunedPart>> find_tuned_parts(const Json& root, std::size_t most) {
  return PartFinder(root, most).find();
}

Json* find_member(Json& json, std::string_view key) {
  const auto* object = std::get_if<Json::Object>(&json.value);
  return object != nullptr ? const_cast<Json*>(FormulaScope::find_in(*object, key)) : nullptr;
}

void settle(Json& root, const TunedPart& part, std::size_t candidate) {
  if (part.step) {
    std::get<Json::Array>(find_member(root, "steps")->value)[*part.step] = part.versions[candidate];
    return;
  }
  Json& model = *find_member(root, "model");
  *find_member(*find_member(model, "sizes"), std::to_string(part.size)) = part.versions[candidate];
  std::erase_if(std::get<Json::Object>(model.value),
                [](const auto& member) { return member.first == "tune"; });
}

Status settle_first_candidates(Json& root) {
  const auto parts = find_tuned_parts(root, 1);
  GANTRY_TRY(parts);
  for (const TunedPart& part : *parts) settle(root, part, 0);
  return {};
}

}  // namespace gantry::job

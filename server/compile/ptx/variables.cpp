#include "server/compile/ptx/variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <vector>

#include "common/errors.h"
#include "common/module/entry.h"
#include "server/compile/unit/refusals.h"

namespace gantry::compile {
namespace {

// Whether the user declared the variable. That is false of string literals, and of the tables of a library
// such as cuRAND, which leaves out `const`.
bool is_users(std::string_view name, const Unit& unit) {
  if (name.starts_with("cuda::") || name.starts_with("thrust::") || name.starts_with('$')) return false;
  if (const auto index = unit.signature.find(name); index && !unit.signature.params()[*index].is_passed())
    return false;
  if (name.ends_with('>')) name = name.substr(0, name.find('<'));
  return mentions(unit, name.substr(name.rfind(':') + 1));
}

Status refuse(const Ptx::Variable& variable, std::string_view name) {
  if (variable.constant_bank) return refuse_unset_constant(name);
  const std::string_view kind = variable.managed ? "__managed__" : "__device__";
  return invalid(
      "'{}' is a mutable {} variable, which would differ between variants and vanish at eviction; keep it in "
      "a buffer and pass that as a parameter, or declare it const",
      name, kind);
}

std::string mark(std::size_t index) { return fmt::format("failed with \"mutable {}\"", index); }

}  // namespace

Status set_variables(std::string& ptx, const std::map<std::string, std::string>& values) {
  if (values.empty()) return {};
  const Ptx parsed(ptx);
  // For each place in the text, last first, this holds how much to take out and what to put in.
  std::map<std::size_t, std::pair<std::size_t, std::string>, std::greater<>> edits;
  for (const auto& given : values) {
    const auto& [name, value] = given;
    const auto variable = std::ranges::find_if(parsed.variables(), [&](const Ptx::Variable& each) {
      return each.constant_bank && module::has_name(each.symbol, given.first);
    });
    if (variable == parsed.variables().end()) return refuse_value_for(name);
    if (variable->bytes != value.size()) return refuse_value_of_size(name, variable->bytes, value.size());
    const std::span bytes(reinterpret_cast<const unsigned char*>(value.data()), value.size());
    edits[variable->declarator.data() - ptx.data()] = {
        variable->declarator.size(), fmt::format(" .align {} .b8 {}[{}] = {{{}}}", variable->alignment,
                                                 variable->symbol, value.size(), fmt::join(bytes, ", "))};
  }
  for (const auto& [at, edit] : edits) ptx.replace(at, edit.first, edit.second);
  return {};
}

Status refuse_mutable_variables(const Ptx& ptx, std::string_view entry, const Unit& unit,
                                const Probe& probe) {
  const std::set<std::string_view> reached = ptx.reached_from(entry);
  std::vector<const Ptx::Variable*> doubtful;
  std::string questions;
  for (const Ptx::Variable& variable : ptx.variables()) {
    if (!reached.contains(variable.symbol) || (variable.constant_bank && variable.initialized)) continue;
    const std::string name = module::source_name(variable.symbol);
    const Ptx::Uses uses = ptx.uses(variable.symbol);
    if (variable.managed || uses.written) return refuse(variable, name);
    if (!is_users(name, unit)) continue;
    if (variable.symbol.starts_with("_ZZ")) {
      if (uses.escapes && !variable.initialized) return refuse(variable, name);
      continue;
    }
    questions += fmt::format("static_assert(gantry_detail::is_const<decltype(::{})>, \"mutable {}\");\n",
                             name, doubtful.size());
    doubtful.push_back(&variable);
  }
  if (doubtful.empty()) return {};
  const auto log = probe(questions + "static_assert(false, \"spares generating code\");\n");
  GANTRY_TRY(log);
  for (std::size_t i = 0; i < doubtful.size(); ++i) {
    if (log->find(mark(i)) != std::string::npos)
      return refuse(*doubtful[i], module::source_name(doubtful[i]->symbol));
  }
  return {};
}

}  // namespace gantry::compile

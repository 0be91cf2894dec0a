#include "server/compile/unit/unit.h"

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/trim.hpp>
#include <cctype>

#include "common/errors.h"
#include "common/messages.h"
#include "gantry/launch.h"
#include "server/compile/unit/options.h"
#include "server/compile/unit/source.h"
#include "server/compile/unit/text.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {
namespace {

constexpr std::uint64_t kMaxDivisor = 256;

bool has_only_word_characters_or(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char byte) {
    return byte == '_' || std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
           punctuation.find(byte) != std::string_view::npos;
  });
}

// Whether the text is a qualified name, perhaps with template arguments, with nothing that could end the
// expression around it.
bool is_entry(std::string_view entry) {
  const std::string_view name = entry.substr(0, entry.find('<'));
  const std::string_view arguments = entry.substr(name.size());
  int depth = 0;
  for (const char byte : arguments) {
    if (byte == '(') ++depth;
    if (byte == ')' && --depth < 0) return false;
  }
  return depth == 0 && !name.empty() && has_only_word_characters_or(name, ": ") &&
         has_only_word_characters_or(arguments, ":<>, ()*/+-&|=!?.") &&
         (arguments.empty() || arguments.ends_with('>')) && entry.find("//") == std::string_view::npos &&
         entry.find("/*") == std::string_view::npos;
}

// Gives an expression for the entry's address. An entry may end in the types of one overload's parameters.
Result<std::string> address_of(std::string_view entry) {
  std::size_t open = entry.size();
  for (int depth = 0; entry.ends_with(')') && open > 0;) {
    --open;
    depth += static_cast<int>(entry[open] == ')') - static_cast<int>(entry[open] == '(');
    if (depth == 0) break;
  }
  const std::string name = boost::trim_copy(std::string(entry.substr(0, open)));
  const std::string_view types = entry.substr(open);
  if (!is_entry(name) || !is_entry(fmt::format("list<{}>", types)))
    return invalid("entry '{}' is not a C++ name such as 'scale' or 'ns::fill<float, TILE>'",
                   quotable(entry));
  return types.empty() ? '&' + name : fmt::format("static_cast<void (*){}>(&{})", types, name);
}

Status add_variables(const v1::KernelDefinition& kernel, Unit& unit) {
  for (const auto& [given, value] : kernel.variables()) {
    const std::string name = given.substr(given.starts_with("::") ? 2 : 0);
    if (!is_entry(name))
      return invalid("variable '{}' is not a C++ name such as 'palette' or 'ns::taps'", quotable(given));
    if (!unit.variables.emplace(name, value).second)
      return invalid("`variables` gives '{}' two values", quotable(name));
  }
  return {};
}

Status check_values(const Signature& signature, std::span<const std::uint64_t> values) {
  if (values.size() != signature.params().size()) {
    return invalid("{} hints and constants for {} parameters", values.size(), signature.params().size());
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Param& param = signature.params()[i];
    if (param.has_hint() && values[i] != kEqualsOne &&
        (!std::has_single_bit(values[i]) || values[i] > kMaxDivisor)) {
      return invalid("the hint of '{}' is {}, not a power of two up to {}", param.name, values[i],
                     kMaxDivisor);
    }
  }
  return {};
}

}  // namespace

Result<Unit> make_unit(const protocol::CompileRequest& request, const std::filesystem::path& scratch) {
  const v1::KernelDefinition& kernel = request.kernel();
  Unit unit;
  unit.keep_restrict = kernel.keep_restrict();
  unit.insert_wait = kernel.insert_wait();
  unit.target = request.target();
  unit.scratch = scratch;

  unit.entry = boost::trim_copy(kernel.entry());
  GANTRY_TRY(move_into(unit.address, address_of(unit.entry)));
  unit.is_overloaded = unit.entry.ends_with(')');
  auto signature = signature_of(kernel);
  GANTRY_TRY(signature);
  unit.signature = std::move(signature).value();
  const std::vector<std::uint64_t> values(request.values().begin(), request.values().end());
  GANTRY_TRY(check_values(unit.signature, values));

  auto options = parse_options(std::vector(kernel.options().begin(), kernel.options().end()));
  GANTRY_TRY(options);
  unit.options = options->words;
  unit.extended_lambda = options->extended_lambda;
  GANTRY_TRY(move_into(unit.headers, HeaderTree::of(kernel, options->include_folders)));
  GANTRY_TRY(add_variables(kernel, unit));

  const auto code = clean_source(kernel.code());
  if (!code.ok()) return within("the source", code.status());
  unit.source = surround_source(*code, options->directives, unit.address, unit.signature, values) +
                check_variables(unit.variables);
  return unit;
}

bool mentions(const Unit& unit, std::string_view text) {
  return user_part(unit.source).find(text) != std::string_view::npos ||
         std::ranges::any_of(unit.headers.files, [&](const auto& header) {
           return header.second.find(text) != std::string::npos;
         });
}

std::string_view line_of(const Unit& unit, const std::string& file, std::size_t line) {
  const auto header = unit.headers.files.find(file);
  std::string_view text = file == kUserPart                    ? user_part(unit.source)
                          : header != unit.headers.files.end() ? std::string_view(header->second)
                                                               : std::string_view();
  for (; line > 1 && !text.empty(); --line)
    text.remove_prefix(std::min(text.size() - 1, text.find('\n')) + 1);
  return text.substr(0, text.find('\n'));
}

bool is_cxx17(const Unit& unit) {
  const auto last = std::find_if(unit.options.rbegin(), unit.options.rend(),
                                 [](const std::string& option) { return option.starts_with("--std="); });
  return last != unit.options.rend() && *last == kCxx17;
}

void choose_overload(Unit& unit) {
  unit.address = fmt::format("static_cast<{}>(&{})", kOverloadType, unit.entry);
  unit.source = with_overload_chosen(unit.source, unit.entry, unit.address, unit.signature);
  unit.is_overloaded = true;
}

}  // namespace gantry::compile

#include "common/module/entry.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <vector>

#include "common/errors.h"
#include "common/text.h"

namespace gantry::module {
namespace {

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

// cuTile follows a kernel's name with "_Kt", a version, and its signature.
std::string kernel_name(const std::string& symbol) {
  const std::size_t mark = symbol.rfind("_Kt");
  const bool is_cutiles =
      mark != std::string::npos && symbol.find_first_not_of("0123456789", mark + 3) > mark + 3;
  return source_name(symbol.substr(0, is_cutiles && !symbol.starts_with("_Z") ? mark : symbol.size()));
}

std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t kShown = 16;
  if (names.empty()) return "none";
  if (names.size() > kShown) {
    names[kShown] = fmt::format("and {} more", names.size() - kShown);
    names.resize(kShown + 1);
  }
  // A damaged file's names need not be UTF-8.
  std::string text = printable(fmt::format("{}", fmt::join(names, ", ")));
  std::ranges::replace_if(text, [](unsigned char byte) { return byte > 0x7f; }, '?');
  return text;
}

}  // namespace

std::string source_name(std::string_view symbol) {
  std::string name(symbol);
  if (symbol.starts_with("_Z")) name = boost::core::demangle(name.c_str());
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  // The parameters are what the last parenthesis closes.
  for (int depth = 0; name.ends_with(')') || (depth > 0 && !name.empty());) {
    if (name.back() == ')') ++depth;
    if (name.back() == '(') --depth;
    name.pop_back();
  }
  for (const std::string_view hidden : {"_INTERNAL_", "(anonymous namespace)"}) {
    for (std::size_t at = 0;
         (at = name.find(hidden)) != std::string::npos && name.find("::", at) != std::string::npos;) {
      name.erase(at, name.find("::", at) + 2 - at);
    }
  }
  return name;
}

bool has_name(std::string_view symbol, std::string_view name) {
  return symbol == name || without_spaces(source_name(symbol)) == without_spaces(std::string(name));
}

Result<std::string> find_entry(std::string_view entry, std::span<const std::string> symbols) {
  if (std::ranges::find(symbols, entry) != symbols.end()) return std::string(entry);
  std::vector<std::string> names;
  std::vector<std::string> matches;
  for (const std::string& symbol : symbols) {
    names.push_back(kernel_name(symbol));
    if (entry.empty() || without_spaces(names.back()) == without_spaces(std::string(entry)))
      matches.push_back(symbol);
  }
  if (matches.size() == 1) return matches.front();
  if (entry.empty()) return invalid("give an entry: the module's kernels are {}", some_of(names));
  if (matches.empty())
    return invalid("the module has no kernel '{}'; it has {}", printable(entry), some_of(names));
  return invalid("'{}' is overloaded; give one of its symbols as the entry: {}", printable(entry),
                 some_of(matches));
}

}  // namespace gantry::module

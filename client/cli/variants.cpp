#include "client/cli/variants.h"

#include <fmt/format.h>

#include <vector>

#include "client/job/json.h"
#include "common/text.h"

namespace gantry::cli {

std::string VariantName::text() const {
  std::vector<std::string> words;
  words.reserve(hints.size() + constants.size());
  for (const auto& [name, divisor] : hints) words.push_back(fmt::format("{}:{}", name, divisor));
  for (const auto& [name, value] : constants) words.push_back(fmt::format("{}={}", name, value));
  return printable(fmt::to_string(fmt::join(words, " ")));
}

std::string VariantName::json() const {
  std::string hint_members;
  std::string constant_members;
  const auto add = [](std::string& members, const std::string& name, const std::string& value) {
    members += fmt::format("{}{}: {}", members.empty() ? "" : ", ", job::quote(name), value);
  };
  for (const auto& [name, divisor] : hints) add(hint_members, name, std::to_string(divisor));
  for (const auto& [name, value] : constants) add(constant_members, name, job::quote(value));
  return fmt::format(R"("hints": {{{}}}, "constants": {{{}}})", hint_members, constant_members);
}

}  // namespace gantry::cli

#include "server/compile/unit/options.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <optional>
#include <string_view>

#include "common/errors.h"
#include "server/compile/unit/text.h"

namespace gantry::compile {
namespace {

bool is_made_of(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}
bool is_number(std::string_view text) { return text.size() < 6 && is_made_of(text, "0123456789"); }
bool is_truth(std::string_view text) { return text == "true" || text == "false"; }
bool is_standard(std::string_view text) {
  return text == "c++11" || text == "c++14" || text == "c++17" || text == "c++20";
}
bool is_folder(std::string_view text) { return !text.empty(); }
bool is_name(std::string_view text) {
  return is_made_of(text, "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") && text[0] > '9';
}
bool is_definition(std::string_view text) {
  return is_name(text.substr(0, text.find_first_of("=("))) &&
         !boost::trim_right_copy(std::string(text)).ends_with('\\') &&
         text.find("/*") == std::string_view::npos &&
         std::ranges::none_of(text, [](unsigned char byte) { return byte < ' ' && byte != '\t'; });
}
bool is_architecture(std::string_view text) {
  if (text.ends_with('a') || text.ends_with('f')) text.remove_suffix(1);
  return text.starts_with("sm_") && is_number(text.substr(3));
}

struct Option {
  std::string_view name;
  std::string_view short_name;
  std::string_view value{};  // The form of its value, for messages. It is empty if the option takes none.
  bool (*accepts)(std::string_view) = nullptr;
  bool implied = false;  // nvcc's users give it by habit, and every compile does it anyway.
};

constexpr auto kOptions = std::to_array<Option>({
    {"define-macro", "D", "NAME[=VALUE]", is_definition},
    {"undefine-macro", "U", "NAME", is_name},
    {"include-path", "I", "FOLDER", is_folder},
    {"system-include", "isystem", "FOLDER", is_folder},
    {"std", "std", "c++11|c++14|c++17|c++20", is_standard},
    {"gpu-architecture", "arch", "sm_NN[a|f]", is_architecture},
    {"use_fast_math", "use_fast_math"},
    {"ftz", "ftz", "true|false", is_truth},
    {"prec-div", "prec-div", "true|false", is_truth},
    {"prec-sqrt", "prec-sqrt", "true|false", is_truth},
    {"fmad", "fmad", "true|false", is_truth},
    {"maxrregcount", "maxrregcount", "N", is_number},
    {"generate-line-info", "lineinfo"},
    {"extra-device-vectorization", "extra-device-vectorization"},
    {"extended-lambda", "expt-extended-lambda"},
    {.name = "O2", .short_name = "O2", .implied = true},
    {.name = "O3", .short_name = "O3", .implied = true},
    {.name = "expt-relaxed-constexpr", .short_name = "expt-relaxed-constexpr", .implied = true},
});

Status refuse(std::string_view word) {
  std::string allowed;
  for (const Option& option : kOptions) {
    const bool joined = option.value.empty() || option.short_name.size() == 1;
    allowed += fmt::format("{}-{}{}{}", allowed.empty() ? "" : ", ", option.short_name, joined ? "" : "=",
                           option.value);
  }
  return invalid("option '{}' is not allowed; give each of these as its own string: {}", quotable(word),
                 allowed);
}

// If the word is this option, gives what follows the option's name, without a separator.
std::optional<std::string> match(const Option& option, std::string_view word) {
  if (!word.starts_with('-')) return std::nullopt;
  word.remove_prefix(word.starts_with("--") ? 2 : 1);
  const std::string_view name = word.substr(0, word.find_first_of("= "));
  if (name == option.name || name == option.short_name) {
    return boost::trim_copy(std::string(word.substr(std::min(word.size(), name.size() + 1))));
  }
  if (option.short_name.size() == 1 && word.starts_with(option.short_name))
    return std::string(word.substr(1));
  return std::nullopt;
}

// Without this check, "-DA=1 -DB=2" would define A as "1 -DB=2".
bool holds_another_option(std::string_view value) {
  for (auto at = value.find(" -"); at != std::string_view::npos; at = value.find(" -", at + 1)) {
    const auto matches = [&](const Option& option) {
      // A macro's value may well end in " -INFINITY".
      return option.accepts != is_folder && match(option, value.substr(at + 1)).has_value();
    };
    if (std::ranges::any_of(kOptions, matches)) return true;
  }
  return false;
}

void add(const Option& option, std::string_view value, Options& options) {
  if (option.accepts == is_folder) {
    options.include_folders.emplace_back(value);
    return;
  }
  // The text around a kernel's source is C++17, which takes nearly all older code.
  if (option.accepts == is_standard && value != "c++20") value = "c++17";
  const std::string_view name = value.substr(0, value.find('='));
  if (!option.name.ends_with("-macro") || name == "NDEBUG" || name.starts_with('_')) {
    options.words.push_back(fmt::format("--{}={}", option.name, value));
    return;
  }
  options.directives += fmt::format("#undef {}\n", name.substr(0, name.find('(')));
  if (option.short_name == "D") {
    options.directives +=
        fmt::format("#define {} {}\n", name, name == value ? "1" : value.substr(name.size() + 1));
  }
}

}  // namespace

Result<Options> parse_options(std::span<const std::string> words) {
  Options options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string word = boost::trim_copy(words[i]);
    std::optional<std::string> value;
    const auto* option = std::ranges::find_if(
        kOptions, [&](const Option& candidate) { return (value = match(candidate, word)).has_value(); });
    if (!value || (option->accepts != is_folder && holds_another_option(*value))) return refuse(word);
    if (option->accepts == nullptr) {
      if (!value->empty()) return refuse(word);
      if (option->name == "extended-lambda")
        options.extended_lambda = true;
      else if (!option->implied)
        options.words.push_back(fmt::format("--{}", option->name));
      continue;
    }
    if (value->empty() && i + 1 < words.size()) value = words[++i];
    if (!option->accepts(*value)) {
      return invalid("option '{}' takes {}, not '{}'", quotable(word), option->value, quotable(*value));
    }
    add(*option, *value, options);
  }
  return options;
}

std::string macro_directives(std::span<const std::string> options) {
  std::string text;
  for (const std::string& option : options) {
    std::string value = option.substr(option.find('=') + 1);
    if (option.starts_with("--undefine-macro=")) text += fmt::format("#undef {}\n", value);
    if (!option.starts_with("--define-macro=")) continue;
    const std::size_t equals = value.find('=');
    text += fmt::format("#define {} {}\n", value.substr(0, equals),
                        equals == std::string::npos ? "1" : value.substr(equals + 1));
  }
  return text;
}

Result<std::vector<std::string>> gpu_options(std::span<const std::string> words, const std::string& target) {
  constexpr std::string_view kArchitecture = "--gpu-architecture=";
  std::string architecture = target;
  std::string standard = "--std=c++20";
  std::vector<std::string> options = {"--disable-warnings"};
  for (const std::string& option : words) {
    if (option.starts_with(kArchitecture)) {
      architecture = option.substr(kArchitecture.size());
    } else if (option.starts_with("--std=")) {
      standard = option;
    } else {
      options.push_back(option);
    }
  }
  if (architecture.substr(0, architecture.find_first_of("af")) != target) {
    return invalid("option '-arch={}' does not fit the device, which is {}; leave it out", architecture,
                   target);
  }
  options.push_back(standard);
  options.push_back(std::string(kArchitecture) + architecture);
  return options;
}

}  // namespace gantry::compile

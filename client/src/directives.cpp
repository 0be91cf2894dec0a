#include "client/src/directives.h"

#include <algorithm>
#include <cctype>
#include <span>

namespace gantry::detail {
namespace {

constexpr std::string_view kBlanks = " \t\f\v";

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(kBlanks)));
}

// Takes the name or number that starts the text, which may be empty.
std::string_view take_word(std::string_view& text) {
  const auto* end = std::ranges::find_if_not(text, [](unsigned char byte) {
    return byte == '_' || byte == '$' || byte > 127 || std::isalnum(byte) != 0;
  });
  const std::string_view word(text.begin(), end);
  text.remove_prefix(word.size());
  return word;
}

// Whether a '#' after this text is the first thing on its line.
bool starts_directive(std::string_view before) {
  before = before.substr(0, before.find_last_not_of(kBlanks) + 1);
  return before.empty() || before.ends_with('\n') || before.ends_with('\r') || before.ends_with("*/") ||
         before == "\xef\xbb\xbf";
}

// Gives the line that starts the text, with the lines that continue it and without its comments.
std::string logical_line(std::string_view text) {
  std::string line;
  bool quoted = false;
  while (!text.empty() && text[0] != '\n' && text[0] != '\r') {
    const std::string_view after = text[0] == '\\' ? skip_blanks(text.substr(1)) : "";
    if (after.starts_with('\n') || after.starts_with('\r')) {
      text = after.substr(after.starts_with("\r\n") ? 2 : 1);
    } else if (!quoted && text.starts_with("/*")) {
      text.remove_prefix(std::min(text.find("*/", 2), text.size() - 2) + 2);
      line += ' ';
    } else if (!quoted && text.starts_with("//") && line.rfind('<') + 1 <= line.rfind('>') + 1) {
      break;
    } else {
      quoted ^= text[0] == '"';
      line += text[0];
      text.remove_prefix(1);
    }
  }
  return line;
}

void add_tested_includes(std::string_view line, std::vector<Include>& includes) {
  for (std::size_t at = 0; (at = line.find("__has_include")) != std::string_view::npos;) {
    line.remove_prefix(at);
    const bool next = take_word(line).ends_with("_next");
    line = skip_blanks(line);
    if (!line.starts_with('(')) continue;
    line = skip_blanks(line.substr(1));
    std::size_t end = 0;
    for (int depth = 1; end < line.size(); ++end) {
      depth += static_cast<int>(line[end] == '(') - static_cast<int>(line[end] == ')');
      if (depth == 0) break;
    }
    includes.push_back({std::string(line.substr(0, end)), next});
    line.remove_prefix(end);
  }
}

using Tokens = std::vector<std::string>;

Tokens to_tokens(std::string_view text) {
  Tokens tokens;
  while (!(text = skip_blanks(text)).empty()) {
    std::string_view token = take_word(text);
    if (token.empty()) {
      const std::size_t quoted = text[0] == '"' ? leading_header_name(text).size() : 0;
      token = text.substr(0, quoted != 0 ? quoted : text.starts_with("##") ? 2 : 1);
      text.remove_prefix(token.size());
    }
    tokens.emplace_back(token);
  }
  return tokens;
}

std::string spelling_of(std::span<const std::string> tokens) {
  std::string text;
  for (const std::string& token : tokens) text += token;
  return text;
}

// Gives the index of the ')' that closes the '(' which starts the tokens, or 0 if there is no such pair.
std::size_t closing_parenthesis(std::span<const std::string> tokens) {
  int depth = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    depth += static_cast<int>(tokens[i] == "(") - static_cast<int>(tokens[i] == ")");
    if (depth <= 0) return i;
  }
  return 0;
}

// Splits the tokens at the commas outside parentheses, into at most `most` parts.
std::vector<Tokens> split_arguments(std::span<const std::string> tokens, std::size_t most) {
  std::vector<Tokens> parts(1);
  int depth = 0;
  for (const std::string& token : tokens) {
    depth += static_cast<int>(token == "(") - static_cast<int>(token == ")");
    if (token == "," && depth == 0 && parts.size() < most) {
      parts.emplace_back();
    } else {
      parts.back().push_back(token);
    }
  }
  return parts;
}

// Puts the arguments into a macro's body, and applies its # and ## operators.
Tokens substitute(std::span<const std::string> body, const std::map<std::string, Tokens>& arguments) {
  Tokens result;
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (body[i] == "#" || body[i] == "##") continue;
    const auto argument = arguments.find(body[i]);
    Tokens part = argument != arguments.end() ? argument->second : Tokens{body[i]};
    const std::string_view before = i > 0 ? std::string_view(body[i - 1]) : "";
    if (before == "#") part = {'"' + spelling_of(part) + '"'};
    if (part.empty()) part.emplace_back();
    const bool pasted = before == "##" && !result.empty();
    if (pasted) result.back() += part.front();
    result.insert(result.end(), part.begin() + (pasted ? 1 : 0), part.end());
  }
  std::erase(result, "");
  return result;
}

}  // namespace

// Expands tokens in every way that the definitions allow, which includes leaving each macro undefined.
class Macros::Expander {
 public:
  explicit Expander(const Macros& macros) : macros_(macros) {}

  std::set<Tokens> expansions(const Tokens& tokens, int depth = 0) {
    std::set<Tokens> found;
    expand(tokens, 0, depth, found);
    return found;
  }

 private:
  // These bound the work on macros that name themselves or multiply.
  static constexpr int kMaxDepth = 24;
  static constexpr std::size_t kMaxBytes = 1024;

  // The tokens before `first` are final.
  void expand(const Tokens& tokens, std::size_t first, int depth, std::set<Tokens>& found) {
    if (--steps_left_ < 0 || spelling_of(tokens).size() > kMaxBytes || !found.insert(tokens).second ||
        depth == kMaxDepth)
      return;
    for (std::size_t at = first; at < tokens.size(); ++at) {
      const auto macro = macros_.definitions_.find(tokens[at]);
      if (macro == macros_.definitions_.end()) continue;
      const std::span rest = std::span(tokens).subspan(at + 1);
      for (const std::string& definition : macro->second) {
        const bool takes_arguments = definition.starts_with('(');
        const std::size_t close = takes_arguments ? closing_parenthesis(rest) : 0;
        if (takes_arguments && close == 0) continue;
        const Tokens body = to_tokens(definition);
        for (const Tokens& replacement : takes_arguments ? calls(body, rest.subspan(1, close - 1), depth)
                                                         : std::vector<Tokens>{substitute(body, {})}) {
          Tokens next(tokens.begin(), tokens.begin() + static_cast<std::ptrdiff_t>(at));
          std::ranges::copy(replacement, std::back_inserter(next));
          std::ranges::copy(rest.subspan(takes_arguments ? close + 1 : 0), std::back_inserter(next));
          expand(next, at, depth + 1, found);
        }
      }
    }
  }

  // Gives what a call of a macro can become. The definition starts with the macro's parameters.
  std::vector<Tokens> calls(std::span<const std::string> definition, std::span<const std::string> given,
                            int depth) {
    const std::size_t close = closing_parenthesis(definition);
    if (close == 0) return {};
    const std::vector<Tokens> parameters = split_arguments(definition.subspan(1, close - 1), SIZE_MAX);
    std::vector<Tokens> results;
    for (const Tokens& expanded : expansions(Tokens(given.begin(), given.end()), depth + 1)) {
      std::vector<Tokens> values = split_arguments(expanded, parameters.size());
      values.resize(parameters.size());
      std::map<std::string, Tokens> arguments;
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (!parameters[i].empty())
          arguments[parameters[i][0] == "." ? "__VA_ARGS__" : parameters[i][0]] = std::move(values[i]);
      }
      results.push_back(substitute(definition.subspan(close + 1), arguments));
    }
    return results;
  }

  const Macros& macros_;
  int steps_left_ = 20'000;
};

void Macros::define(std::string_view definition) {
  definition = skip_blanks(definition);
  const std::string name(take_word(definition));
  definitions_[name].emplace(definition);
}

std::set<std::string> Macros::header_names(std::string_view text) const {
  std::set<std::string> names;
  for (const Tokens& tokens : Expander(*this).expansions(to_tokens(text))) {
    const std::string spelling = spelling_of(tokens);
    if (const std::string_view name = leading_header_name(spelling); !name.empty()) names.emplace(name);
  }
  return names;
}

std::vector<Include> read_directives(std::string_view text, Macros& macros) {
  std::vector<Include> includes;
  for (std::size_t at = 0; (at = text.find('#', at)) != std::string_view::npos; ++at) {
    if (!starts_directive(text.substr(0, at))) continue;
    const std::string line = logical_line(text.substr(at + 1));
    std::string_view rest = skip_blanks(line);
    const std::string_view keyword = take_word(rest);
    if (keyword == "include" || keyword == "include_next") {
      includes.push_back({std::string(skip_blanks(rest)), keyword != "include"});
    } else {
      if (keyword == "define") macros.define(rest);
      add_tested_includes(rest, includes);
    }
  }
  return includes;
}

std::string_view leading_header_name(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('<')) return {};
  return text.substr(0, text.find(text[0] == '<' ? '>' : '"', 1) + 1);
}

}  // namespace gantry::detail

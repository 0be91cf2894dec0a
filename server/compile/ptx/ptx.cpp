#include "server/compile/ptx/ptx.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <span>
#include <utility>

namespace gantry::compile {
namespace {

using Tokens = std::span<const std::string_view>;

bool in_word(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
         std::string_view("_$%.@!:").find(byte) != std::string_view::npos;
}

// The length of the word that starts `text`. A label ends at its colon, but a qualifier such as
// .L1::evict_last goes on.
std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size() && in_word(text[length])) {
    if (text.substr(length).starts_with("::")) {
      length += 2;
    } else if (text[length++] == ':') {
      break;
    }
  }
  return length;
}

// Takes the next token off `text`; empty at the end. Drops comments, labels, predicates and the directives
// that end with their line.
std::string_view next_token(std::string_view& text) {
  const auto skip_past = [&](std::string_view end) {
    text.remove_prefix(std::min(text.size(), std::min(text.size(), text.find(end, 1)) + end.size()));
  };
  while (!text.empty()) {
    if (text.starts_with("//")) {
      skip_past("\n");
    } else if (text.starts_with("/*")) {
      skip_past("*/");
    } else if (text.starts_with('"')) {
      skip_past("\"");
    } else {
      const std::size_t word = word_length(text);
      const std::string_view token = text.substr(0, std::max<std::size_t>(word, 1));
      text.remove_prefix(token.size());
      if (token == ".loc" || token == ".file") {
        skip_past("\n");
      } else if (word > 0 ? !token.starts_with('@') && !token.ends_with(':')
                          : token.find_first_of("[](){}=;") == 0) {
        return token;
      }
    }
  }
  return {};
}

bool has(Tokens tokens, std::string_view token) { return std::ranges::find(tokens, token) != tokens.end(); }

// ptxas also takes a space between an opcode and its qualifier.
bool controls_dependency(Tokens statement, std::string_view qualifier) {
  constexpr std::string_view kOpcode = "griddepcontrol";
  return std::ranges::any_of(statement, [&](std::string_view token) {
    return token.starts_with(kOpcode) &&
           (token.substr(kOpcode.size()) == qualifier || has(statement, qualifier));
  });
}

// The first name outside parentheses: that of the function or variable which `head` declares.
std::string_view declared_name(Tokens head, std::string_view keyword) {
  int depth = 0;
  for (const std::string_view token : head.subspan(std::ranges::find(head, keyword) - head.begin())) {
    depth += token == "(" ? 1 : token == ")" ? -1 : 0;
    if (depth == 0 && token != ")" && token[0] != '.' &&
        std::isdigit(static_cast<unsigned char>(token[0])) == 0)
      return token;
  }
  return {};
}

std::size_t number_in(std::string_view text) {
  std::size_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

// Reads a variable's size and alignment from tokens such as `.align 4 .v2 .f32 name [ 8 ]`.
void measure(Tokens head, Ptx::Variable& variable) {
  std::size_t element_bytes = 1;
  std::size_t count = 1;
  for (std::size_t i = 1; i < head.size(); ++i) {
    const std::string_view token = head[i];
    const std::size_t number = token.size() > 2 && token[0] == '.' ? number_in(token.substr(2)) : 0;
    if (number != 0) element_bytes *= token[1] == 'v' ? number : number / 8;
    if (head[i - 1] == ".align") variable.alignment = number_in(token);
    if (head[i - 1] == "[") count *= number_in(token);
  }
  variable.bytes = element_bytes * count;
  variable.alignment = std::max(variable.alignment, element_bytes);
}

// Follows an address from register to register, in no order: compilers rarely reuse a PTX register.
void trace(const std::vector<std::vector<std::string_view>>& body, std::string_view symbol, Ptx::Uses& uses) {
  std::set<std::string_view> holders = {symbol};
  const auto holds = [&](Tokens tokens) {
    return std::ranges::any_of(tokens, [&](std::string_view token) { return holders.contains(token); });
  };
  for (std::size_t known = 0; known != holders.size();) {
    known = holders.size();
    for (const Tokens statement : body) {
      if (!holds(statement)) continue;
      uses.any = true;
      const std::string_view opcode = statement[0].substr(0, statement[0].find('.'));
      if (opcode == "st" || opcode == "atom" || opcode == "red") {
        const bool as_address = holds({statement.begin(), std::ranges::find(statement, "]")});
        (as_address ? uses.written : uses.escapes) = true;
      } else if (opcode == "mov" || opcode == "cvta" || opcode == "add" || opcode == "mad" ||
                 opcode == "selp") {
        if (statement.size() > 1) holders.insert(statement[1]);
      }
    }
  }
}

}  // namespace

Ptx::Ptx(std::string_view text) {
  Statement statement;
  Definition* function = nullptr;
  int depth = 0;
  for (std::string_view token; !(token = next_token(text)).empty();) {
    if (token == "{") {
      const bool is_entry = depth == 0 && has(statement, ".entry");
      if (depth++ == 0 && (is_entry || has(statement, ".func"))) {
        function = &definitions_[declared_name(statement, is_entry ? ".entry" : ".func")];
        function->is_entry = is_entry;
        function->opening = token;
        statement.clear();
      }
    } else if (token == "}") {
      if (--depth == 0 && function != nullptr) {
        function = nullptr;
        statement.clear();
      }
    } else if (token != ";") {
      if (!statement.empty() && statement.back() == ".version") version_ = token;
      if (!statement.empty() && statement.back() == ".target") target_ = token;
      statement.push_back(token);
    } else if (function != nullptr) {
      function->statements.push_back(std::exchange(statement, {}));
    } else if (!statement.empty() && statement.back() == ".pragma") {
      // A pragma may stand between a function's parameters and its body, where its semicolon ends nothing.
      statement.pop_back();
    } else {
      add_declaration(std::exchange(statement, {}), token);
    }
  }
}

void Ptx::add_declaration(const Statement& statement, std::string_view semicolon) {
  if (statement.size() == 3 && statement[0] == ".alias")
    definitions_[statement[1]].statements = {{statement[2]}};
  const bool constant_bank = has(statement, ".const");
  if ((!constant_bank && !has(statement, ".global")) || has(statement, ".func") || has(statement, ".entry"))
    return;
  const auto initializer = std::ranges::find(statement, "=");
  variables_.push_back({.symbol = declared_name(statement, constant_bank ? ".const" : ".global"),
                        .constant_bank = constant_bank,
                        .managed = has(statement, ".managed"),
                        .initialized = initializer != statement.end()});
  const auto space = std::ranges::find(statement, constant_bank ? ".const" : ".global");
  variables_.back().declarator = {space->end(), semicolon.begin()};
  measure({space, initializer < space ? statement.end() : initializer}, variables_.back());
  Statement names;
  std::copy_if(initializer, statement.end(), std::back_inserter(names), [](std::string_view token) {
    return std::isdigit(static_cast<unsigned char>(token[0])) == 0;
  });
  definitions_[variables_.back().symbol].statements = {names};
}

// A function counts as called once it is named, directly or through a table, which covers indirect calls.
std::set<std::string_view> Ptx::reached_from(std::string_view entry) const {
  std::set<std::string_view> seen;
  std::vector<std::string_view> pending;
  const auto visit = [&](std::string_view name) {
    const auto found = definitions_.find(name);
    if (found != definitions_.end() && (!found->second.is_entry || name == entry) &&
        seen.insert(found->first).second)
      pending.push_back(found->first);
  };
  for (visit(entry); !pending.empty();) {
    const Definition& definition = definitions_.at(pending.back());
    pending.pop_back();
    for (const Statement& statement : definition.statements) std::ranges::for_each(statement, visit);
  }
  return seen;
}

bool Ptx::reaches(std::string_view entry, bool (*matches)(const Statement&)) const {
  return std::ranges::any_of(reached_from(entry), [&](std::string_view name) {
    return std::ranges::any_of(definitions_.at(name).statements, matches);
  });
}

bool Ptx::waits(std::string_view entry) const {
  return reaches(entry, [](const Statement& statement) { return controls_dependency(statement, ".wait"); });
}

bool Ptx::signals(std::string_view entry) const {
  return reaches(
      entry, [](const Statement& statement) { return controls_dependency(statement, ".launch_dependents"); });
}

bool Ptx::reads_grid_id(std::string_view entry) const {
  return reaches(entry, [](const Statement& statement) { return has(statement, "%gridid"); });
}

std::vector<std::string> Ptx::entries() const {
  std::vector<std::string> symbols;
  for (const auto& [name, definition] : definitions_) {
    if (definition.is_entry) symbols.emplace_back(name);
  }
  return symbols;
}

std::string_view Ptx::opening_of(std::string_view function) const {
  const auto found = definitions_.find(function);
  return found == definitions_.end() ? std::string_view() : found->second.opening;
}

std::vector<std::string_view> Ptx::words() const {
  std::vector<std::string_view> all;
  for (const auto& [name, definition] : definitions_) {
    for (const Statement& statement : definition.statements) {
      all.insert(all.end(), statement.begin(), statement.end());
      all.emplace_back(";");
    }
  }
  return all;
}

Ptx::Uses Ptx::uses(std::string_view symbol) const {
  Uses uses;
  for (const auto& [name, definition] : definitions_) trace(definition.statements, symbol, uses);
  return uses;
}

}  // namespace gantry::compile

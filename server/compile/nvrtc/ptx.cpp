#include "server/compile/nvrtc/ptx.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <span>
#include <utility>

namespace gantry::compile {
namespace {

using Tokens = std::span<const std::string_view>;

bool in_word(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
         std::string_view("_$%.@!:").find(byte) != std::string_view::npos;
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
      const auto word = std::ranges::find_if_not(text, in_word) - text.begin();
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
    } else {
      add_variable(std::exchange(statement, {}));
    }
  }
}

void Ptx::add_variable(const Statement& statement) {
  const bool constant_bank = has(statement, ".const");
  if ((!constant_bank && !has(statement, ".global")) || has(statement, ".func") || has(statement, ".entry"))
    return;
  const auto initializer = std::ranges::find(statement, "=");
  variables_.push_back({.symbol = declared_name(statement, constant_bank ? ".const" : ".global"),
                        .constant_bank = constant_bank,
                        .managed = has(statement, ".managed"),
                        .initialized = initializer != statement.end()});
  Statement names;
  std::copy_if(initializer, statement.end(), std::back_inserter(names), [](std::string_view token) {
    return std::isdigit(static_cast<unsigned char>(token[0])) == 0;
  });
  definitions_[variables_.back().symbol].statements = {names};
}

// A function counts as called once it is named, directly or through a table, which covers indirect calls.
bool Ptx::waits(std::string_view entry) const {
  std::set<std::string_view> seen = {entry};
  for (std::vector<std::string_view> pending = {entry}; !pending.empty();) {
    const auto definition = definitions_.find(pending.back());
    pending.pop_back();
    if (definition == definitions_.end() || (definition->second.is_entry && definition->first != entry))
      continue;
    for (const Statement& statement : definition->second.statements) {
      for (const std::string_view token : statement) {
        if (token == "griddepcontrol.wait") return true;
        if (definitions_.contains(token) && seen.insert(token).second) pending.push_back(token);
      }
    }
  }
  return false;
}

std::string_view Ptx::opening_of(std::string_view function) const {
  const auto found = definitions_.find(function);
  return found == definitions_.end() ? std::string_view() : found->second.opening;
}

std::vector<std::string_view> Ptx::opcodes() const {
  std::vector<std::string_view> all;
  for (const auto& [name, definition] : definitions_) {
    for (const Statement& statement : definition.statements) {
      if (!statement.empty()) all.push_back(statement.front());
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

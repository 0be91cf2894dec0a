// Reads as much of PTX as it takes to tell what a kernel calls and which variables it touches.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gantry::compile {

// One parsed PTX module. It views the text, which must outlive it. It never changes, so any thread may use
// it. Text that is not valid PTX is no error here: the assembler reports that.
class Ptx {
 public:
  // A statement's tokens are names, opcodes and directives, and each of the characters [ ] ( ) and =.
  using Statement = std::vector<std::string_view>;
  struct Variable {
    std::string_view symbol;
    bool constant_bank = false;  // It is a __constant__ variable.
    bool managed = false;
    bool initialized = false;  // It has an initial value other than zeros.
    std::size_t bytes = 0;     // This is 0 if the declaration does not say.
    std::size_t alignment = 1;
    // The text between the state space and the semicolon: the type, the name and any initial value.
    std::string_view declarator{};
  };
  // How the module's functions use one variable.
  struct Uses {
    bool any = false;
    bool written = false;  // A function that names it writes to it.
    bool escapes = false;  // Its address is stored or passed on.
  };

  explicit Ptx(std::string_view text);

  // The functions that the entry may call and the variables that any of them may touch, with the entry
  // itself.
  std::set<std::string_view> reached_from(std::string_view entry) const;
  // Whether the entry, or a function that it may call, has a statement that matches.
  bool reaches(std::string_view entry, bool (*matches)(const Statement&)) const;
  // Whether the entry, or a function that it may call, holds griddepcontrol.wait.
  bool waits(std::string_view entry) const;
  // Whether the entry, or a function that it may call, holds griddepcontrol.launch_dependents.
  bool signals(std::string_view entry) const;
  // Whether the entry, or a function that it may call, reads %gridid.
  bool reads_grid_id(std::string_view entry) const;
  bool is_entry(std::string_view symbol) const {
    return definitions_.contains(symbol) && definitions_.at(symbol).is_entry;
  }
  // The symbols of the module's kernels.
  std::vector<std::string> entries() const;
  // The variables in global or constant memory.
  const std::vector<Variable>& variables() const { return variables_; }
  Uses uses(std::string_view symbol) const;

  // The next four give views into the text, so that a pass can edit it. A view is empty if its part is
  // missing.
  std::string_view version() const { return version_; }
  std::string_view target() const { return target_; }
  // The brace that opens a function.
  std::string_view opening_of(std::string_view function) const;
  // The opcodes, qualifiers and operands of every statement, with a ";" after each statement.
  std::vector<std::string_view> words() const;

 private:
  struct Definition {
    bool is_entry = false;
    std::string_view opening;
    std::vector<Statement> statements;  // A function's body, a variable's initializer, or an alias's target.
  };

  void add_declaration(const Statement& statement, std::string_view semicolon);

  std::string_view version_;
  std::string_view target_;
  std::map<std::string_view, Definition> definitions_;
  std::vector<Variable> variables_;
};

}  // namespace gantry::compile

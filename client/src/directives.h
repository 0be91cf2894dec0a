// Finds the headers that CUDA C++ may include, without knowing which branch of an #if the compiler will take.
// It errs on the side of too many. The functions touch no file, and are safe on any bytes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gantry::detail {

// What an #include, an #include_next or a __has_include asks for.
struct Include {
  // As written: "a.h" with its quotes, <a.h>, or macros that expand to one of those.
  std::string operand;
  bool next = false;
};

// Every definition that any branch gives each macro. One thread uses it.
class Macros {
 public:
  // Takes what follows #define, such as "STR(x) #x".
  void define(std::string_view definition);
  // Gives each "a.h" or <a.h> that the text can expand to, with its brackets or quotes.
  std::set<std::string> header_names(std::string_view text) const;

 private:
  class Expander;

  // What follows the name in each definition.
  std::map<std::string, std::set<std::string>, std::less<>> definitions_;
};

// Gives the includes in a file's text, and adds the file's definitions to `macros`.
std::vector<Include> read_directives(std::string_view text, Macros& macros);

// Gives the "a.h" or <a.h> that starts the text, or nothing if the text starts otherwise.
std::string_view leading_header_name(std::string_view text);

}  // namespace gantry::detail

// The part of compiling source that is the same for every target.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/signature.h"
#include "gantry/status.h"
#include "server/compile/unit/headers.h"

namespace gantry::protocol {
class CompileRequest;
}

namespace gantry::compile {

// One variant's source, checked and ready for a backend. It is a plain value, which one compile owns.
struct Unit {
  // The constants and hint macros, the user's code under a #line, and the checks of the declaration.
  // A backend puts its own prelude before it, which must declare __half and __nv_bfloat16.
  std::string source;
  HeaderTree headers;
  // The allowed options, each one word in NVRTC's long spelling: "--ftz=true", "--use_fast_math". Macros are
  // in `source`, except those that configure a prelude: "--define-macro=NDEBUG".
  std::vector<std::string> options;
  std::string entry;
  // An expression for the entry's address, which is valid after `source`.
  std::string address;
  // `address` picks one overload, by the types that end the entry or through choose_overload().
  bool is_overloaded = false;
  // The value for each __constant__ variable, by a name that is safe to put into source.
  std::map<std::string, std::string> variables;
  Signature signature;
  bool extended_lambda = false;
  bool keep_restrict = false;
  bool insert_wait = false;
  std::string target;
  // The working directory. It starts empty, and is the only place that the process may write to.
  std::filesystem::path scratch;
};

// Checks all of the request that can be checked without a compiler.
Result<Unit> make_unit(const protocol::CompileRequest& request, const std::filesystem::path& scratch);

// Whether the text occurs in the source or a header, if only in a comment.
bool mentions(const Unit& unit, std::string_view text);

// Gives a line of the source or of a header, as a compiler's log names it. It is empty for any other file.
std::string_view line_of(const Unit& unit, const std::string& file, std::size_t line);

// The word of Unit::options that asks for C++17.
inline constexpr std::string_view kCxx17 = "--std=c++17";
bool is_cxx17(const Unit& unit);

// Makes the entry stand for the one of its overloads that takes the declared parameters.
void choose_overload(Unit& unit);

}  // namespace gantry::compile

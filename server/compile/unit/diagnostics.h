// Turns the log of NVRTC, nvcc or g++ into a message about the user's own text. The functions are pure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/compile/unit/unit.h"

namespace gantry::compile {

// One message of a compiler's log: a line that starts in the first column, with the indented ones after it.
struct Diagnostic {
  std::string text;
  // The rest is set only for an error that has a place.
  std::string file{};
  std::size_t line = 0;
  std::string message{};

  // Whether it is about the text that Gantry puts around the source.
  bool is_generated() const;
};

// Gives the log's errors that have a place, in order.
std::vector<Diagnostic> errors_in(std::string_view log);

// Whether the error comes of a texture or of a launch from the device, which Gantry has not.
bool is_about_missing_feature(const Diagnostic& error);

// A line of a log that starts with this is Gantry's advice, which explain() keeps however long the log is.
inline constexpr std::string_view kNote = "note: ";

// Gives the message for a failed compile's log. `file` is what the user calls the source. An error in a
// generated part becomes a sentence about its cause.
std::string explain(std::string_view log, const Unit& unit, std::string_view file);

// Whether a compiler, its linker or the dynamic loader says that it could get no more memory.
bool reports_no_memory(std::string_view log);

}  // namespace gantry::compile

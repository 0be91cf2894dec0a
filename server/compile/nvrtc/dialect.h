// What only a compile can tell about a source. Most is compiled once, with the first guess; the rest again,
// with what the log has shown. A plain value.
#pragma once

#include <set>
#include <string>

#include "gantry/status.h"

namespace gantry::compile {

struct Dialect {
  bool drops_restrict = false;
  // It has functions without __device__ that are not its own host code: constexpr ones, or those of cuda.h.
  bool defaults_to_device = false;
  // Types of the prelude that it defines in another way.
  std::set<std::string> own_types{};

  bool operator==(const Dialect&) const = default;

  std::string prelude() const;
  // Takes the log of a failed compile. An error if that shows host code.
  Status learn_from(const std::string& log);
};

// A line to add to the log of a compile that has failed for good, or nothing.
std::string note_on(std::string_view log);

}  // namespace gantry::compile

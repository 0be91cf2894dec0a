// What the object file of a host compile says of its kernel. It holds only what the entry can reach, each
// function and variable in a section of its own. Pure functions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gantry/status.h"

namespace gantry::compile {

struct ObjectFacts {
  bool is_global = false;
  std::optional<std::uint64_t> launch_bound{};
  std::uint64_t static_shared_bytes = 0;
  // The symbols of `extern __shared__` arrays.
  std::vector<std::string> dynamic_shared{};
  // As source would name them.
  std::vector<std::string> mutable_variables{};
};

Result<ObjectFacts> inspect_object(std::string_view bytes);

}  // namespace gantry::compile

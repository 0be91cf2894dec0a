// A variant's hints and constants, as the commands print them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace gantry::cli {

struct VariantName {
  std::map<std::string, std::uint32_t> hints;
  std::map<std::string, std::string> constants;

  // "n:16 x:4 TILE=32".
  std::string text() const;
  // The members "hints" and "constants", with no braces around the two.
  std::string json() const;
};

}  // namespace gantry::cli

// JSON text to a tree, with no silent loss: a duplicate key is an error, and a huge integer keeps its digits.
// Comments and a byte-order mark are allowed.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "client/job/literal.h"
#include "gantry/status.h"

namespace gantry::job {

inline constexpr std::size_t kMaxNesting = 32;

struct Json {
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  std::variant<std::nullptr_t, Literal, std::string, Array, Object> value{};
};

// An error starts with its place: a line and column, or a path such as steps[3].args.
Result<Json> parse_json(std::string_view text);

// A JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string quote(std::string_view text);

}  // namespace gantry::job

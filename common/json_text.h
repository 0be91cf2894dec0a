// A JSON tree as text that parse_json() reads back as the same tree. Members keep their order, and integers
// keep all their digits.
#pragma once

#include <string>
#include <string_view>

#include "common/json_tree.h"

namespace gantry {

// Gives the text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string quote(std::string_view text);
// Gives one line, without its end.
std::string to_text(const Json& json);
// Gives the text of a file, with a list or an object on several lines if it is too long for one.
std::string to_file_text(const Json& json);

}  // namespace gantry

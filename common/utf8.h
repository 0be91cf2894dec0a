// Protobuf refuses a whole message if one of its strings is not UTF-8, so callers check first.
#pragma once

#include <google/protobuf/stubs/common.h>

#include <string>

namespace gantry {

inline bool is_utf8(const std::string& text) {
  return google::protobuf::internal::IsStructurallyValidUTF8(text);
}

}  // namespace gantry

// The extents of a grid or a block in a v1::ItemProfile, which has three or none.
#pragma once

#include <google/protobuf/repeated_field.h>

#include "gantry/launch.h"

namespace gantry {

inline void set_extents(const Dim3& extents, google::protobuf::RepeatedField<std::uint32_t>& field) {
  for (const std::uint32_t extent : {extents.x, extents.y, extents.z}) field.Add(extent);
}

// Gives zeros for none.
inline Dim3 extents_in(const google::protobuf::RepeatedField<std::uint32_t>& field) {
  return field.size() == 3 ? Dim3{field[0], field[1], field[2]} : Dim3{0, 0, 0};
}

}  // namespace gantry

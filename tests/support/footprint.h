// What a daemon's processes hold, from /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ostream>

#include "bench/proc/proc.h"

namespace gantry::testing {

struct Footprint {
  std::uint64_t descriptors = 0;
  std::uint64_t shared_mappings = 0;
  std::uint64_t resident_kib = 0;

  // Allows for a status call's connection, and for what allocators keep.
  bool no_larger_than(const Footprint& before) const;
};

std::ostream& operator<<(std::ostream& out, const Footprint& footprint);

// Of the process and its children.
Footprint footprint_of_family(pid_t process);

}  // namespace gantry::testing

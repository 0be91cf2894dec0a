// What a process holds, from /proc, and whether that has grown.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "gantry/status.h"

namespace gantry::soak {

struct Gauge {
  std::string name;
  std::uint64_t value = 0;
  // How far it may rise with no leak: allocators and thread pools keep what their busiest moment needed.
  std::uint64_t slack = 0;
};

using Footprint = std::vector<Gauge>;

// Its memory, descriptors, mappings and threads, each named after `owner`.
Result<Footprint> footprint_of(pid_t process, const std::string& owner);
// On all GPUs, by any process.
Result<Gauge> device_memory();
bool is_child_of(pid_t process, pid_t parent);

// Both have the same gauges.
Status check_growth(const Footprint& before, const Footprint& after);

}  // namespace gantry::soak

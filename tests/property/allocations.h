// Counts calls of operator new, which this program replaces.
#pragma once

#include <cstdint>

namespace gantry::testing {

std::uint64_t allocations_on_this_thread();

}  // namespace gantry::testing

// What the daemon's log says of the workers that died. Recovery hides a crash from the clients, so only this
// can tell the deaths that the soak caused from those that a bug did.
#pragma once

#include <cstdint>
#include <string>

#include "gantry/status.h"

namespace gantry::soak {

struct Deaths {
  std::uint64_t killed = 0;
  std::uint64_t trapped = 0;
  std::uint64_t overran = 0;
  // Clients that probation found to be at fault, and those of them that no domain was left for.
  std::uint64_t culprits = 0;
  std::uint64_t dropped = 0;
};

// Fails on a death of any other kind.
Result<Deaths> read_deaths(const std::string& log);

}  // namespace gantry::soak

// The chain: dependent kernels of 16 blocks by 256 threads, each of which adds a scalar to 4,096 floats.
#pragma once

#include <cstddef>
#include <string>

#include "bench/direct/direct.h"
#include "bench/measure.h"

namespace gantry::bench {

struct Chain {
  std::size_t launches = 48;
  // How many of them, evenly spread, get a new scalar each time.
  std::size_t changing = 0;
};

// The client builds its batch anew each time, and that is timed too.
Result<Contender> chain_through(Client& client, const Chain& chain, const std::string& name);
Result<Contender> chain_in_process(Direct& direct, Launcher launcher, const Chain& chain,
                                   const std::string& name);

}  // namespace gantry::bench

// The parts of connect() that Gantry's own code uses separately. Any thread may call them.
#pragma once

#include "gantry/client.h"

namespace gantry::detail {

// Whether $GANTRY_CHECK makes every client of this process a checked one.
bool environment_asks_for_checking();

// Does as connect() does, but neither searches for a daemon nor reads the environment.
Result<Client> connect_settled(const ConnectOptions& options);

}  // namespace gantry::detail

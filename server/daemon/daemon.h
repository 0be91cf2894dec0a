// gantryd's parts, put together, and the order in which they start and stop.
#pragma once

#include "server/daemon/flags.h"

namespace gantry::daemon {

// Returns after a stop signal and the drain, or with the reason why it could not start.
Status run(const Flags& flags);

}  // namespace gantry::daemon

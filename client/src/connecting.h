// Connecting with options that are already settled, as those of another client are.
#pragma once

#include "gantry/client.h"

namespace gantry::detail {

// Does as connect() does, but neither searches for a daemon nor reads the environment.
Result<Client> connect_settled(const ConnectOptions& options);

}  // namespace gantry::detail

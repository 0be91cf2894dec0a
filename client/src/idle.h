// For callers that cannot block for long, ahead of a call that waits for every batch so far.
#pragma once

#include <chrono>

#include "gantry/client.h"

namespace gantry::detail {

// False if batches are still running after that time. Their tickets keep their outcomes.
bool wait_until_idle(Client& client, std::chrono::nanoseconds timeout);

}  // namespace gantry::detail

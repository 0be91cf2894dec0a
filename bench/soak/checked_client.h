// One client process of the soak. It works in rounds: it queues some batches, may reload, evict or free
// behind them, waits, and compares every buffer that it used with its model.
#pragma once

#include <string>

#include "bench/soak/seat.h"
#include "gantry/status.h"

namespace gantry::soak {

// Runs until it is told to leave. DATA_LOSS for a wrong result.
Status run_checked_client(const std::string& runtime_dir, Seat& seat);

}  // namespace gantry::soak

// CUDA streams, and the graphs that they replay.
#pragma once

#include <memory>

#include "server/device/cuda/context.h"
#include "server/device/cuda/transfers.h"
#include "server/device/device.h"

namespace gantry::device::cuda {

Result<OwnedStream> create_raw_stream(const Context& context, Priority priority = Priority::kNormal);
Result<std::unique_ptr<Stream>> create_stream(const Context& context, const Transfers& transfers,
                                              Signals& signals, Priority priority);
Result<std::unique_ptr<Graph>> record(const Context& context, const Transfers& transfers,
                                      std::span<const Op> ops);

}  // namespace gantry::device::cuda

// CUDA streams, and the graphs that they replay.
#pragma once

#include <memory>

#include "server/device/cuda/context.h"
#include "server/device/device.h"

namespace gantry::device::cuda {

Result<OwnedStream> create_raw_stream(const Context& context);
Result<std::unique_ptr<Stream>> create_stream(const Context& context, Signals& signals);
Result<std::unique_ptr<Graph>> record(const Context& context, std::span<const Op> ops);

}  // namespace gantry::device::cuda

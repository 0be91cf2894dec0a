// CUDA streams, and the graphs that they replay.
#pragma once

#include <memory>

#include "server/device/cuda/context.h"
#include "server/device/cuda/scratch.h"
#include "server/device/cuda/transfers.h"
#include "server/device/device.h"

namespace gantry::device::cuda {

// Makes a bare stream, for the device's own use.
Result<OwnedStream> create_raw_stream(const Context& context, Priority priority = Priority::kNormal);
// The driver grows its room for streams about 40 at a time, and keeps it. Growing waits for every running
// kernel and holds up all launches meanwhile, so the device calls this before any kernel runs.
Status reserve_streams(const Context& context, std::size_t count);

// Makes streams and graphs, and holds what they share. The cuda device owns it, and it must
// outlive what it makes. Any thread may use it.
class Streams {
 public:
  static Result<std::unique_ptr<Streams>> open(const Context& context, const Info& info);

  // These two have the contracts of Device::create_stream() and Device::record().
  Result<std::unique_ptr<Stream>> create(Signals& signals, Priority priority) const;
  Result<std::unique_ptr<Graph>> record(std::span<const Op> ops) const;

 private:
  class CudaGraph;
  class CudaStream;

  Streams(const Context& context, bool has_pdl, Transfers transfers)
      : context_(context), has_pdl_(has_pdl), transfers_(std::move(transfers)) {}

  const Context& context_;
  bool has_pdl_;
  Transfers transfers_;
  std::unique_ptr<Graph> idle_graph_;  // Its kernels do nothing. Stream::warm_up() replays it.
  mutable Scratch clock_readings_;
};

}  // namespace gantry::device::cuda

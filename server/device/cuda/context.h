// The process's one CUDA context, and owners for the driver's handles in it.
#pragma once

#include <memory>
#include <thread>
#include <type_traits>

#include "common/clock.h"
#include "server/device/cuda/driver.h"

namespace gantry::device::cuda {

// Holds a GPU's primary context. The cuda device owns it, and it outlives every handle below. Any thread may
// use it.
class Context {
 public:
  Context(const Driver& driver, CUdevice device, CUcontext context)
      : driver_(driver), device_(device), context_(context) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { driver_.cuDevicePrimaryCtxRelease(device_); }

  // Makes this context current on the calling thread, and gives the driver.
  const Driver& api() const {
    thread_local CUcontext current = nullptr;
    if (current != context_ && driver_.cuCtxSetCurrent(context_) == CUDA_SUCCESS) current = context_;
    return driver_;
  }

  CUdevice device() const { return device_; }
  int attribute(CUdevice_attribute which) const { return driver_.attribute(device_, which); }

 private:
  const Driver& driver_;
  CUdevice device_;
  CUcontext context_;
};

// Call this between two driver calls that hold up all launches, where the first `began` at that time. The
// pause follows the call's time: a fixed one can be too short for clients to catch up, and their delay then
// grows with each call.
inline void let_launches_through(TimePoint began) {
  std::this_thread::sleep_for(std::max<Duration>((Clock::now() - began) / 2, std::chrono::microseconds(50)));
}

// A deleter that calls one of the driver's functions, from whichever thread lets go of the handle.
template <auto kDestroy>
struct Destroy {
  const Context* context = nullptr;

  template <typename Handle>
  void operator()(Handle handle) const {
    (context->api().*kDestroy)(handle);
  }
};

template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

using OwnedStream = Owned<CUstream, &Driver::cuStreamDestroy>;
using OwnedModule = Owned<CUmodule, &Driver::cuModuleUnload>;
using OwnedGraph = Owned<CUgraph, &Driver::cuGraphDestroy>;
using OwnedGraphExec = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;
using Registration = Owned<void*, &Driver::cuMemHostUnregister>;

}  // namespace gantry::device::cuda

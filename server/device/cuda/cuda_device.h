// The device that runs kernels on an NVIDIA GPU.
#pragma once

#include <memory>

#include "server/device/device.h"

namespace gantry::device {

// The memory that kernels take by themselves. A 0 keeps the driver's default.
struct KernelMemory {
  std::uint64_t heap_bytes = 0;   // For malloc(), in all.
  std::uint64_t stack_bytes = 0;  // For each thread.
};

// Opens one of the visible GPUs. FAILED_PRECONDITION says why no GPU can be used, and NOT_FOUND that there is
// none with that number. INVALID_ARGUMENT says that the GPU cannot give kernels that memory.
Result<std::unique_ptr<Device>> open_cuda_device(int ordinal, const KernelMemory& memory);

}  // namespace gantry::device

// The device that runs kernels on an NVIDIA GPU.
#pragma once

#include <memory>

#include "server/device/device.h"

namespace gantry::device {

// Opens the first visible GPU. FAILED_PRECONDITION says why there is none.
Result<std::unique_ptr<Device>> open_cuda_device();

}  // namespace gantry::device

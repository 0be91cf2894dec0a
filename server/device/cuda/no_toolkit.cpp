// Stands in for the cuda device in a build without a CUDA toolkit.
#include "server/device/cuda/cuda_device.h"

namespace gantry::device {

Result<std::unique_ptr<Device>> open_cuda_device(int /*ordinal*/, const KernelMemory& /*memory*/) {
  return Status(Code::kFailedPrecondition,
                "this build has no GPU support; build it again with a CUDA toolkit");
}

}  // namespace gantry::device

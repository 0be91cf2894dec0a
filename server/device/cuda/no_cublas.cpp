// Takes cuBLASLt's place in a build whose toolkit lacks it.
#include "server/device/cuda/cublas.h"

namespace gantry::device::cuda {

Status load_cublas() {
  return {Code::kUnimplemented, "this build has no matmul; install cuBLAS's headers and build again"};
}
Result<MatmulChoice> choose_with_cublas(const Context& /*context*/, MatmulCall /*call*/) {
  return load_cublas();
}
Status enqueue_with_cublas(const MatmulCall& /*call*/, CUstream /*stream*/) { return load_cublas(); }

}  // namespace gantry::device::cuda

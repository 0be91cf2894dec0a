// Matrix products by cuBLASLt, which is loaded when the first is asked for and stays for good. Safe from any
// thread that has the context current.
//
// It is given no workspace, so products share no memory: any stream or graph can run one at any time.
#pragma once

#include "server/device/cuda/context.h"
#include "server/device/matmul.h"

namespace gantry::device::cuda {

// Slow, but it leaves the GPU alone.
Status load_cublas();

// Picks a kernel and loads it, which stalls the context. It runs nothing.
Result<MatmulChoice> choose_with_cublas(const Context& context, MatmulCall call);

// Returns at once. The call has its choice.
Status enqueue_with_cublas(const MatmulCall& call, CUstream stream);

}  // namespace gantry::device::cuda

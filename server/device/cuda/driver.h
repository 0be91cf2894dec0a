// The CUDA driver, loaded at run time so that one build also serves machines without a GPU.
#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

#include "gantry/status.h"

// cuda.h renames many of these functions to their current versions, in the struct below and at each use
// alike. Two carry their version here, because CUDA 12's header would give an older one than CUDA 13's. The
// older cuDeviceGetUuid names a MIG instance's whole GPU, and the client library looks for the instance. Only
// the benchmark calls cuMemAllocHost, cuStreamCreate and the functions for events.
// clang-format off
#define GANTRY_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetStreamPriorityRange) X(cuCtxSetCurrent) X(cuCtxSetLimit) X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDeviceGetName) X(cuDeviceGetUuid_v2) \
  X(cuDeviceGetCount) X(cuDeviceTotalMem) X(cuEventCreate) X(cuEventRecord) X(cuEventSynchronize) \
  X(cuDevicePrimaryCtxRelease) X(cuDevicePrimaryCtxRetain) X(cuFuncGetAttribute) \
  X(cuFuncGetName) X(cuFuncGetParamInfo) X(cuFuncLoad) X(cuModuleEnumerateFunctions) \
  X(cuModuleGetFunctionCount) X(cuModuleGetGlobal) X(cuDriverGetVersion) \
  X(cuFuncSetAttribute) X(cuGetErrorName) X(cuGetErrorString) X(cuGraphDestroy) X(cuGraphExecDestroy) \
  X(cuGraphExecKernelNodeSetParams) X(cuGraphInstantiate) X(cuGraphLaunch) \
  X(cuGraphUpload) X(cuInit) X(cuLaunchKernel) X(cuLaunchKernelEx) X(cuMemAddressFree) \
  X(cuMemAddressReserve) X(cuMemAlloc) X(cuMemAllocHost) X(cuMemCreate) X(cuMemExportToShareableHandle) \
  X(cuMemGetAllocationGranularity) X(cuMemGetInfo) X(cuMemHostRegister) \
  X(cuMemHostUnregister) X(cuMemImportFromShareableHandle) X(cuMemMap) X(cuMemRelease) X(cuMemSetAccess) \
  X(cuMemUnmap) X(cuMemcpyAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyHtoDAsync) X(cuMemsetD16Async) \
  X(cuMemsetD2D32Async) X(cuMemsetD32Async) X(cuMemsetD8Async) X(cuModuleGetFunction) X(cuModuleLoadData) \
  X(cuModuleUnload) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuOccupancyMaxActiveClusters) \
  X(cuStreamBeginCapture) X(cuStreamCreate) X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuStreamEndCapture) \
  X(cuStreamGetCaptureInfo_v3) X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWriteValue64)
// clang-format on

namespace gantry::device {

// The oldest driver and GPU that can run this build. Code from a CUDA 13 toolkit loads on no older driver,
// and that toolkit compiles for no older GPU. With CUDA 12, the limits come from cuFuncGetParamInfo and from
// the 47-bit addresses of buffers.
struct Oldest {
  int cuda;  // The CUDA release, as cuDriverGetVersion gives it.
  int driver_release;
  int architecture;
};
inline constexpr Oldest kOldest = CUDA_VERSION >= 13000 ? Oldest{13000, 580, 75} : Oldest{12040, 550, 60};

// The driver's functions. A process has one Driver, from load_driver(), and any thread may use it.
struct Driver {
#define GANTRY_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  GANTRY_DRIVER_FUNCTIONS(GANTRY_DECLARE)
#undef GANTRY_DECLARE

  // Gives 0 if the driver does not know the attribute.
  int attribute(CUdevice gpu, CUdevice_attribute which) const {
    int value = 0;
    cuDeviceGetAttribute(&value, which, gpu);
    return value;
  }

  // Turns a failure into the error "cannot ACTION: the driver's words and name for it".
  Status check(CUresult result, std::string_view action) const {
    return result == CUDA_SUCCESS ? Status() : failure(result, action);
  }

 private:
  Status failure(CUresult result, std::string_view action) const;
};

// The latest CUDA release that the installed driver serves, such as "13.0". It needs no GPU.
// FAILED_PRECONDITION says that there is no driver, or that it is too old for this build.
Result<std::string> driver_cuda_release();

// Loads and initializes the driver, once. FAILED_PRECONDITION says why there is no usable GPU.
Result<const Driver*> load_driver();

}  // namespace gantry::device

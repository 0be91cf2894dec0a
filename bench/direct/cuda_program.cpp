#include "bench/direct/cuda_program.h"

#include <bit>
#include <utility>

#include "common/errors.h"

namespace gantry::bench {

CudaProgram::~CudaProgram() {
  if (exec_ != nullptr) cu_.cuGraphExecDestroy(exec_);
  if (graph_ != nullptr) cu_.cuGraphDestroy(graph_);
}

void CudaProgram::add_launch(const RecordedLaunch& launch, CUfunction function,
                             std::vector<std::uint64_t> params, bool pdl) {
  Step& step = steps_.emplace_back();
  step.function = function;
  step.config = {
      launch.blocks.x, launch.blocks.y, launch.blocks.z, launch.threads.x, launch.threads.y, launch.threads.z,
      launch.shared,   stream_,         &pdl_,           pdl ? 1U : 0U};
  step.params = std::move(params);
  for (std::uint64_t& param : step.params) step.pointers.push_back(&param);
}

Status CudaProgram::build_graph() {
  GANTRY_TRY(
      cu_.check(cu_.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "record a graph"));
  const Status captured = capture();
  const CUresult ended = cu_.cuStreamEndCapture(stream_, &graph_);
  GANTRY_TRY(captured);
  GANTRY_TRY(cu_.check(ended, "record a graph"));
  GANTRY_TRY(cu_.check(cu_.cuGraphInstantiate(&exec_, graph_, 0), "instantiate a graph"));
  return cu_.check(cu_.cuGraphUpload(exec_, stream_), "upload a graph");
}

Status CudaProgram::set(std::size_t item, std::size_t param, float value) {
  Step& step = steps_[item];
  step.params[param] = std::bit_cast<std::uint32_t>(value);
  if (exec_ == nullptr) return {};
  const CUlaunchConfig& c = step.config;
  const CUDA_KERNEL_NODE_PARAMS node{step.function,        c.gridDimX,  c.gridDimY,  c.gridDimZ,
                                     c.blockDimX,          c.blockDimY, c.blockDimZ, c.sharedMemBytes,
                                     step.pointers.data(), nullptr,     nullptr,     nullptr};
  return cu_.check(cu_.cuGraphExecKernelNodeSetParams(exec_, step.node, &node), "patch a graph");
}

Status CudaProgram::issue() {
  if (exec_ != nullptr) return cu_.check(cu_.cuGraphLaunch(exec_, stream_), "launch a graph");
  for (Step& step : steps_) {
    if (const CUresult result = enqueue(step); result != CUDA_SUCCESS) return cu_.check(result, "launch");
  }
  return {};
}

CUresult CudaProgram::enqueue(Step& step) const {
  if (step.function == nullptr) {
    return cu_.cuMemcpyAsync(address_of(step.copy.to), address_of(step.copy.from), step.copy.from.size,
                             stream_);
  }
  const CUlaunchConfig& c = step.config;
  if (c.numAttrs != 0) return cu_.cuLaunchKernelEx(&c, step.function, step.pointers.data(), nullptr);
  return cu_.cuLaunchKernel(step.function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY,
                            c.blockDimZ, c.sharedMemBytes, stream_, step.pointers.data(), nullptr);
}

Status CudaProgram::capture() {
  for (Step& step : steps_) {
    GANTRY_TRY(cu_.check(enqueue(step), "record a launch"));
    CUstreamCaptureStatus state{};
    const CUgraphNode* newest = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    std::size_t count = 0;
    GANTRY_TRY(
        cu_.check(cu_.cuStreamGetCaptureInfo_v3(stream_, &state, nullptr, nullptr, &newest, &edges, &count),
                  "find a graph's node"));
    if (count == 1) step.node = *newest;
  }
  return {};
}

}  // namespace gantry::bench

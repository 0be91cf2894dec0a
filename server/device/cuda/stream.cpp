#include "server/device/cuda/stream.h"

#include <unistd.h>

#include <vector>

#include "common/errors.h"
#include "server/device/cuda/enqueue.h"
#include "server/device/cuda/memory.h"
#include "server/device/cuda/module.h"

namespace gantry::device::cuda {
namespace {

class CudaGraph final : public Graph {
 public:
  explicit CudaGraph(const Context& context) : context_(context) {}

  // Capture, unlike building nodes by hand, turns the PDL attribute into the right edges.
  Status build(std::span<const Op> ops, CUstream stream) {
    const Driver& cu = context_.api();
    GANTRY_TRY(
        cu.check(cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "record a graph"));
    const Status captured = capture(ops, stream);
    CUgraph graph = nullptr;
    const CUresult ended = cu.cuStreamEndCapture(stream, &graph);
    graph_ = OwnedGraph(graph, {&context_});
    GANTRY_TRY(captured);
    GANTRY_TRY(cu.check(ended, "record a graph"));

    CUgraphExec exec = nullptr;
    GANTRY_TRY(cu.check(cu.cuGraphInstantiate(&exec, graph, 0), "instantiate a graph"));
    exec_ = OwnedGraphExec(exec, {&context_});
    GANTRY_TRY(cu.check(cu.cuGraphUpload(exec, stream), "upload a graph"));
    return cu.check(cu.cuStreamSynchronize(stream), "upload a graph");
  }

  Status patch(std::size_t index, const Op& op) override {
    const auto& [grid, block, shared_bytes] = op.geometry;
    ParamPointers params(op);
    const CUDA_KERNEL_NODE_PARAMS node{static_cast<const CudaModule*>(op.module)->function(),
                                       grid.x,
                                       grid.y,
                                       grid.z,
                                       block.x,
                                       block.y,
                                       block.z,
                                       shared_bytes,
                                       params.get(),
                                       nullptr,
                                       nullptr,
                                       nullptr};
    const Driver& cu = context_.api();
    return cu.check(cu.cuGraphExecKernelNodeSetParams(exec_.get(), nodes_[index], &node), "patch a graph");
  }

  CUgraphExec exec() const { return exec_.get(); }

 private:
  Status capture(std::span<const Op> ops, CUstream stream) {
    const Driver& cu = context_.api();
    for (const Op& op : ops) {
      GANTRY_TRY(enqueue(cu, op, stream));
      CUstreamCaptureStatus state{};
      const CUgraphNode* last = nullptr;
      const CUgraphEdgeData* edges = nullptr;
      std::size_t count = 0;
      GANTRY_TRY(
          cu.check(cu.cuStreamGetCaptureInfo_v3(stream, &state, nullptr, nullptr, &last, &edges, &count),
                   "record a graph"));
      if (count != 1) return error(Code::kInternal, "a recorded operation ends in {} graph nodes", count);
      nodes_.push_back(*last);
    }
    return {};
  }

  const Context& context_;
  OwnedGraph graph_;  // Patching needs the original nodes alive.
  OwnedGraphExec exec_;
  std::vector<CUgraphNode> nodes_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(const Context& context, Signals& signals, Registration registration, OwnedStream stream)
      : context_(context),
        signals_(signals),
        registration_(std::move(registration)),
        stream_(std::move(stream)) {}

  Status run(const Op& op) override { return enqueue(context_.api(), op, stream_.get()); }

  Status replay(Graph& graph) override {
    const Driver& cu = context_.api();
    return cu.check(cu.cuGraphLaunch(static_cast<CudaGraph&>(graph).exec(), stream_.get()), "replay a graph");
  }

  Status signal(std::size_t index, std::uint64_t value) override {
    const Driver& cu = context_.api();
    const auto address = reinterpret_cast<CUdeviceptr>(&signals_[index]);
    return cu.check(cu.cuStreamWriteValue64(stream_.get(), address, value, CU_STREAM_WRITE_VALUE_DEFAULT),
                    "queue a completion signal");
  }

  Status health() override {
    const Driver& cu = context_.api();
    const CUresult result = cu.cuStreamQuery(stream_.get());
    return result == CUDA_ERROR_NOT_READY ? Status() : cu.check(result, "finish a kernel");
  }

 private:
  const Context& context_;
  Signals& signals_;
  Registration registration_;
  OwnedStream stream_;
};

}  // namespace

Result<OwnedStream> create_raw_stream(const Context& context) {
  const Driver& cu = context.api();
  CUstream stream = nullptr;
  GANTRY_TRY(cu.check(cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream"));
  return OwnedStream(stream, {&context});
}

Result<std::unique_ptr<Stream>> create_stream(const Context& context, Signals& signals) {
  auto registration = register_host_memory(context, &signals, getpagesize());
  GANTRY_TRY(registration);
  auto stream = create_raw_stream(context);
  GANTRY_TRY(stream);
  return std::make_unique<CudaStream>(context, signals, std::move(registration).value(),
                                      std::move(stream).value());
}

Result<std::unique_ptr<Graph>> record(const Context& context, std::span<const Op> ops) {
  auto stream = create_raw_stream(context);
  GANTRY_TRY(stream);
  auto graph = std::make_unique<CudaGraph>(context);
  GANTRY_TRY(graph->build(ops, stream->get()));
  return graph;
}

}  // namespace gantry::device::cuda

#include "server/device/cuda/stream.h"

#include <unistd.h>

#include <vector>

#include "common/check.h"
#include "common/errors.h"
#include "server/device/cuda/enqueue.h"
#include "server/device/cuda/memory.h"
#include "server/device/cuda/module.h"

namespace gantry::device::cuda {

class Streams::CudaGraph final : public Graph {
 public:
  CudaGraph(const Streams& streams, bool transfers_start_early)
      : streams_(streams), context_(streams.context_), transfers_start_early_(transfers_start_early) {}
  // Graphs are often destroyed many in a row.
  ~CudaGraph() override {
    const TimePoint began = Clock::now();
    exec_.reset();
    graph_.reset();
    let_launches_through(began);
  }

  // Capture, unlike building nodes by hand, turns the PDL attribute into the right edges.
  Status build(std::span<const Op> ops) {
    const auto owned = create_raw_stream(context_);
    GANTRY_TRY(owned);
    CUstream stream = owned->get();
    const Driver& cu = context_.api();
    GANTRY_TRY(
        cu.check(cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "record a graph"));
    const Status captured = capture(ops, stream);
    CUgraph graph = nullptr;
    const CUresult ended = cu.cuStreamEndCapture(stream, &graph);
    graph_ = OwnedGraph(graph, {&context_});
    GANTRY_TRY(captured);
    GANTRY_TRY(cu.check(ended, "record a graph"));

    // Instantiated with no flags, the graph's kernels take the priority of the stream that replays it.
    CUgraphExec exec = nullptr;
    GANTRY_TRY(cu.check(cu.cuGraphInstantiate(&exec, graph, 0), "instantiate a graph"));
    exec_ = OwnedGraphExec(exec, {&context_});
    GANTRY_TRY(cu.check(cu.cuGraphUpload(exec, stream), "upload a graph"));
    return cu.check(cu.cuStreamSynchronize(stream), "upload a graph");
  }

  Status patch(std::size_t index, const Op& op) override {
    GANTRY_CHECK(index < nodes_.size() && op.is_patchable());
    return streams_.transfers_.lowered(op, [&](const Op& launch) { return patch_launch(index, launch); });
  }

  CUgraphExec exec() const { return exec_.get(); }

 private:
  Status patch_launch(std::size_t index, const Op& op) {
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

  Status capture(std::span<const Op> ops, CUstream stream) {
    const Driver& cu = context_.api();
    bool follows_kernel = false;
    for (const Op& op : ops) {
      GANTRY_TRY(streams_.transfers_.lowered(op, [&](Op lowered) {
        // The kernel that does transfers waits for the one before it, so it can always start early.
        if (op.is_transfer()) lowered.attributes.pdl = transfers_start_early_ && follows_kernel;
        follows_kernel = lowered.kind == OpKind::kLaunch && !lowered.attributes.cooperative;
        return enqueue(cu, lowered, stream);
      }));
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

  const Streams& streams_;
  const Context& context_;
  bool transfers_start_early_;
  OwnedGraph graph_;  // Patching needs the original nodes alive.
  OwnedGraphExec exec_;
  std::vector<CUgraphNode> nodes_;
};

class Streams::CudaStream final : public Stream {
 public:
  CudaStream(const Streams& streams, Signals& signals, Registration registration, OwnedStream stream)
      : streams_(streams),
        context_(streams.context_),
        signals_(signals),
        registration_(std::move(registration)),
        stream_(std::move(stream)) {}

  Status run(const Op& op) override {
    return streams_.transfers_.lowered(
        op, [&](const Op& lowered) { return enqueue(context_.api(), lowered, open_stream()); });
  }

  Status replay(Graph& graph) override {
    const Driver& cu = context_.api();
    return cu.check(cu.cuGraphLaunch(static_cast<CudaGraph&>(graph).exec(), open_stream()), "replay a graph");
  }

  Status signal(std::size_t index, std::uint64_t value) override {
    const Driver& cu = context_.api();
    const auto address = reinterpret_cast<CUdeviceptr>(&signals_[index]);
    return cu.check(cu.cuStreamWriteValue64(open_stream(), address, value, CU_STREAM_WRITE_VALUE_DEFAULT),
                    "queue a completion signal");
  }

  // A failure here would also strike the next replay, which reports it.
  void warm_up(Graph* likely) override {
    if (likely != nullptr)
      context_.api().cuGraphUpload(static_cast<CudaGraph*>(likely)->exec(), open_stream());
    static_cast<void>(replay(*streams_.idle_graph_));
  }

  Status wait() override {
    const Driver& cu = context_.api();
    return cu.check(cu.cuStreamSynchronize(open_stream()), "finish a kernel");
  }

  // A kernel reads the clock after each operation. Some readings in a row come first, and show what one
  // costs.
  Result<std::vector<std::chrono::nanoseconds>> run_timed(std::span<const Op> ops, bool as_graph) override {
    // The first readings find the GPU's caches cold, and are not used.
    constexpr std::size_t kCold = 2;
    constexpr std::size_t kGaps = 8;
    constexpr std::size_t kStart = kCold + kGaps;
    std::vector<std::int64_t> readings(kStart + 1 + ops.size());
    const std::size_t bytes = std::span(readings).size_bytes();
    const auto memory = streams_.clock_readings_.borrow(context_, bytes);
    GANTRY_TRY(memory);
    const Address address = **memory;
    std::vector<Transfers::Params> params(readings.size());
    std::vector<Op> all;
    for (std::size_t i = 0; i < readings.size(); ++i) {
      if (i > kStart) all.push_back(ops[i - kStart - 1]);
      all.push_back(streams_.transfers_.read_clock(address + i * sizeof(readings[0]), params[i]));
    }
    GANTRY_TRY(as_graph ? run_as_graph(all) : run_directly(all));
    const Driver& cu = context_.api();
    GANTRY_TRY(
        cu.check(cu.cuMemcpyDtoHAsync(readings.data(), address, bytes, open_stream()), "read the times"));
    GANTRY_TRY(wait());

    const std::int64_t cost = (readings[kStart] - readings[kCold]) / std::int64_t{kGaps};
    std::vector<std::chrono::nanoseconds> times;
    for (std::size_t i = kStart + 1; i < readings.size(); ++i)
      times.emplace_back(std::max<std::int64_t>(readings[i] - readings[i - 1] - cost, 0));
    return times;
  }

  Status health() override {
    const Driver& cu = context_.api();
    const CUresult result = cu.cuStreamQuery(stream_.get());
    return result == CUDA_ERROR_NOT_READY ? Status() : cu.check(result, "finish a kernel");
  }

  void close() override { stream_.reset(); }

 private:
  // Both of these wait for the operations, and give them no PDL.
  Status run_as_graph(std::span<const Op> ops) {
    CudaGraph graph(streams_, false);
    GANTRY_TRY(graph.build(ops));
    GANTRY_TRY(replay(graph));
    return wait();
  }
  Status run_directly(std::span<const Op> ops) {
    constexpr std::size_t kMostQueued = 512;  // A call on a full stream would block every client.
    for (std::size_t i = 0; i < ops.size(); ++i) {
      GANTRY_TRY(run(ops[i]));
      if ((i + 1) % kMostQueued == 0) GANTRY_TRY(wait());
    }
    return wait();
  }

  // The driver would take the null handle of a closed stream for its default stream.
  CUstream open_stream() const {
    GANTRY_CHECK(stream_ != nullptr);
    return stream_.get();
  }

  const Streams& streams_;
  const Context& context_;
  Signals& signals_;
  Registration registration_;
  OwnedStream stream_;
};

Result<OwnedStream> create_raw_stream(const Context& context, Priority priority) {
  const Driver& cu = context.api();
  int lowest = 0;
  int highest = 0;
  GANTRY_TRY(cu.check(cu.cuCtxGetStreamPriorityRange(&lowest, &highest), "create a stream"));
  CUstream stream = nullptr;
  GANTRY_TRY(cu.check(cu.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING,
                                                    priority == Priority::kHigh ? highest : lowest),
                      "create a stream"));
  return OwnedStream(stream, {&context});
}

Status reserve_streams(const Context& context, std::size_t count) {
  std::vector<OwnedStream> streams;
  while (streams.size() < count) {
    auto stream = create_raw_stream(context);
    GANTRY_TRY(stream);
    streams.push_back(std::move(stream).value());
  }
  return {};
}

Result<std::unique_ptr<Streams>> Streams::open(const Context& context, const Info& info) {
  auto transfers = Transfers::load(context, info);
  GANTRY_TRY(transfers);
  std::unique_ptr<Streams> streams(new Streams(context, info.pdl, std::move(transfers).value()));
  const Op nothing{.kind = OpKind::kFill, .width = 1};
  GANTRY_TRY(move_into(streams->idle_graph_, streams->record(std::array{nothing, nothing, nothing})));
  return streams;
}

Result<std::unique_ptr<Stream>> Streams::create(Signals& signals, Priority priority) const {
  auto registration = register_host_memory(context_, &signals, getpagesize());
  GANTRY_TRY(registration);
  auto stream = create_raw_stream(context_, priority);
  GANTRY_TRY(stream);
  return std::make_unique<CudaStream>(*this, signals, std::move(registration).value(),
                                      std::move(stream).value());
}

Result<std::unique_ptr<Graph>> Streams::record(std::span<const Op> ops) const {
  auto graph = std::make_unique<CudaGraph>(*this, has_pdl_);
  GANTRY_TRY(graph->build(ops));
  return graph;
}

}  // namespace gantry::device::cuda

// What a worker needs of a device. `cuda` and `host` implement it.
//
// A Device's own methods may be called from any thread, and may be slow. A Stream and a Graph are used by
// one thread at a time, and their methods return at once unless they say otherwise. Whoever destroys a
// segment, module, graph or stream has first seen all work that uses it finish. A kernel fault loses the
// whole device: every Stream::health() then fails, and the worker ends.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "common/descriptor.h"
#include "gantry/launch.h"
#include "gantry/status.h"
#include "server/device/digest.h"
#include "server/device/matmul.h"
#include "server/device/op.h"

namespace gantry::device {

enum class MemoryKind : std::uint8_t {
  kDevice,
  kHost,
  kReadOnlyDevice  // Such memory is only imported, never created.
};

// Addresses that the device reserves at start-up, at the same place in every worker. A segment's address and
// size are multiples of the granularity.
struct AddressRange {
  Address base = 0;
  std::uint64_t size = 0;
  std::uint64_t granularity = 0;

  bool holds(Address address) const { return address - base < size; }
};

// The largest launch that the device takes. The defaults are an H100's.
struct Limits {
  Dim3 grid{0x7fffffff, 65535, 65535};
  Dim3 block{1024, 1024, 64};
  std::uint32_t threads_per_block = 1024;
  // This limit is for static and dynamic shared memory together.
  std::uint32_t shared_bytes = 227 << 10;
};

// What a device is and can do. It does not change while the device is open.
struct Info {
  std::string kind;    // "cuda" or "host".
  std::string name;    // The name that people are shown.
  std::string target;  // What the compiler builds for: "sm_90", or "host".
  std::string uuid{};  // Only a GPU has one.
  std::uint64_t memory_bytes = 0;
  std::uint32_t cuda_version = 0;  // The latest CUDA release that a GPU's driver serves: 13000 for 13.0.
  std::uint32_t visible = 1;       // How many devices of this kind there are.
  // A kernel can start before the one before it ends (programmatic dependent launch).
  bool pdl = false;
  // No other process can open the device while this one has it.
  bool exclusive = false;
  // Loading or unloading a module, and destroying a stream or host segment, waits for every running kernel
  // and holds up launches meanwhile.
  bool loads_stall = false;
  Limits limits{};
  AddressRange device_memory{};
  AddressRange host_memory{};
};

// Mapped memory, which outlives the process if another holds its descriptor. Destruction unmaps it.
class Segment {
 public:
  virtual ~Segment() = default;
};

struct NewSegment {
  std::unique_ptr<Segment> segment;
  // Another process imports the segment from it. For host memory it is a sealed memfd.
  Descriptor descriptor;
};

// What the device says of a loaded kernel.
struct ModuleFacts {
  // The most threads in a block, after __launch_bounds__ and register use.
  std::uint32_t max_threads = 1024;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t registers = 0;
  bool requires_cluster = false;                            // The kernel has __cluster_dims__.
  std::optional<std::vector<std::uint32_t>> param_sizes{};  // They are absent if the device cannot tell.
  bool is_tile_code = false;
};

// One loaded kernel. Destruction unloads it.
class Module {
 public:
  virtual ~Module() = default;
  const ModuleFacts& facts() const { return facts_; }
  // Gives an error unless a launch with clusters or a cooperative grid can run. The caller has checked it
  // against Limits and facts() before. One thread at a time calls this.
  virtual Status admit(const Geometry& geometry, const LaunchAttributes& attributes) const = 0;
  // Gives the share of a multiprocessor's warps that such blocks can fill, or 0 if the device cannot say.
  virtual double occupancy(const Geometry& /*geometry*/) const { return 0; }

 protected:
  ModuleFacts facts_;
};

// Machine code that holds many kernels, and the values that its variables must start with. It views bytes
// that it does not own.
struct CubinImage {
  std::string_view code;
  std::vector<std::pair<std::string_view, std::string_view>> variables;  // Each one's symbol and value.
  bool is_tile_code = false;
};

// A cubin on the device, whose kernels are loaded one by one. Destruction unloads it with all its kernels.
class LoadedCubin {
 public:
  virtual ~LoadedCubin() = default;
  // Loads the kernel with exactly this symbol, which may stall the device. The cubin must outlive the module,
  // whose own destruction is no stall.
  virtual Result<std::unique_ptr<Module>> load(const std::string& symbol) const = 0;
};

// A recorded list of operations, which any stream of its device can replay.
class Graph {
 public:
  virtual ~Graph() = default;
  // Gives the launch at `index` the geometry and parameters of `op`, or replaces a small transfer with
  // another. Both operations must be patchable. Replays that are already queued run as they were.
  virtual Status patch(std::size_t index, const Op& op) = 0;
};

// The words that a stream writes. They lie at the start of a page of shared memory.
using Signals = std::array<std::atomic<std::uint64_t>, 2>;

// When streams compete, a device may start the blocks of a high one first.
enum class Priority : std::uint8_t { kNormal, kHigh };

struct FaultedLaunch {
  // How many launches the stream had run before this one since it last stored signal 0.
  std::size_t index = 0;
  std::thread::id thread{};  // The one that ran it.
};

// A queue of work that runs in order, concurrently with other streams. Operations are copied when queued.
class Stream {
 public:
  virtual ~Stream() = default;
  // Queues one operation.
  virtual Status run(const Op& op) = 0;
  // Queues all the operations of a graph that this device recorded.
  virtual Status replay(Graph& graph) = 0;
  // Stores `value` in signal `index` once all earlier work is done and its writes are visible.
  virtual Status signal(std::size_t index, std::uint64_t value) = 0;
  // Goes through the driver's code for a replay with no effect, so that the next one finds that code in the
  // CPU's caches. `likely` is the graph that will probably be replayed, and may be null.
  virtual void warm_up(Graph* /*likely*/) {}
  // Blocks until all that is queued is done, and all that its kernels print has been written to stdout.
  virtual Status wait() { return {Code::kUnimplemented, "this device cannot wait for a stream"}; }
  // Runs the operations, none of which may have PDL, blocks as wait() does, and gives the time of each on the
  // device. Without `as_graph`, the gaps between launches count too.
  virtual Result<std::vector<std::chrono::nanoseconds>> run_timed(std::span<const Op> /*ops*/,
                                                                  bool /*as_graph*/) {
    return Status(Code::kUnimplemented, "this device has no clock");
  }
  // An error here means that the device is lost to this process. Any thread may call this method and the
  // next.
  virtual Status health() = 0;
  // Gives the launch of this stream that has lost the device, if the device knows it. A GPU never does.
  virtual std::optional<FaultedLaunch> faulted_launch() const { return std::nullopt; }
  // This is the last call on a stream, once its work is done. It gives back what it can without the stall
  // that destruction may be.
  virtual void close() {}
};

// One GPU, or the CPU in its place. A worker process opens one, which outlives all that it makes.
class Device {
 public:
  virtual ~Device() = default;
  virtual const Info& info() const = 0;
  // How much of the device's memory is in use, by any process and for any purpose. 0 if that is unknown.
  virtual std::uint64_t used_bytes() { return 0; }

  // Maps new memory at an address in one of Info's ranges. New host memory holds zeros; new device memory may
  // hold anything. It gives RESOURCE_EXHAUSTED when there is not enough.
  virtual Result<NewSegment> create_segment(MemoryKind kind, Address address, std::uint64_t size) = 0;
  // Maps memory that create_segment() made, in this process or another. The caller keeps the descriptor.
  virtual Result<std::unique_ptr<Segment>> import_segment(MemoryKind kind, Address address,
                                                          std::uint64_t size, int descriptor) = 0;
  // Each of these three returns when it is done, and does not wait for any stream. zero() is only for device
  // memory.
  virtual Status zero(Address address, std::uint64_t size) = 0;
  virtual Status write(Address address, std::span<const std::byte> bytes) = 0;
  virtual Status read(Address address, std::span<std::byte> bytes) = 0;
  // Gives the digest of each region, in the same way. One thread at a time calls it, and its first call
  // may stall the device.
  virtual Result<std::vector<std::uint64_t>> digest(std::span<const Region> /*regions*/) {
    return Status(Code::kUnimplemented, "this device cannot sum memory");
  }

  // Loads the code of an Image, and finds its kernel. It may stall the device; see Info::loads_stall.
  virtual Result<std::unique_ptr<Module>> load(std::string_view code, const std::string& symbol) = 0;
  // Loads a cubin and sets its variables, with the same stall. The image's bytes must outlive the result.
  virtual Result<std::unique_ptr<LoadedCubin>> load_cubin(const CubinImage& /*image*/) {
    return Status(Code::kFailedPrecondition, "a cubin needs the cuda device");
  }
  // A matmul runs only with a choice made for its kind. Choosing comes after loading the library, and stalls
  // as loading a module does. A device with no library needs neither.
  virtual Status load_matmul_library() { return {}; }
  virtual Result<MatmulChoice> choose_matmul(const MatmulCall& /*call*/) { return MatmulChoice{}; }
  // `signals` must outlive the stream.
  virtual Result<std::unique_ptr<Stream>> create_stream(Signals& signals, Priority priority) = 0;
  // Makes a graph of the operations, and runs nothing. Their modules must outlive the graph.
  virtual Result<std::unique_ptr<Graph>> record(std::span<const Op> ops) = 0;
};

}  // namespace gantry::device

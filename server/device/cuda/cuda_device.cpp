#include "server/device/cuda/cuda_device.h"

#include <algorithm>
#include <optional>

#include "common/bytes.h"
#include "common/errors.h"
#include "server/device/cuda/cublas.h"
#include "server/device/cuda/digests.h"
#include "server/device/cuda/gpu.h"
#include "server/device/cuda/memory.h"
#include "server/device/cuda/module.h"
#include "server/device/cuda/stream.h"

namespace gantry::device {
namespace cuda {
namespace {

// The device makes room for the streams of 100 clients and the worker's own. Room for each takes over half a
// MiB of device memory.
constexpr std::size_t kReservedStreams = 100 + 8;

class CudaDevice final : public Device {
 public:
  CudaDevice(const Driver& driver, CUdevice device, CUcontext context)
      : context_(driver, device, context), info_(describe_gpu(driver, device)) {}

  // The heap's size is fixed once a module that uses it has been loaded, so this comes first.
  Status set_kernel_memory(const KernelMemory& memory) {
    GANTRY_TRY(set_limit(CU_LIMIT_STACK_SIZE, memory.stack_bytes, "--device-stack-bytes"));
    return set_limit(CU_LIMIT_MALLOC_HEAP_SIZE, memory.heap_bytes, "--device-heap-bytes");
  }

  Status start() {
    auto memory = Memory::reserve(context_, info_);
    GANTRY_TRY(memory);
    memory_ = std::move(memory).value();
    GANTRY_TRY(reserve_streams(context_, kReservedStreams));
    GANTRY_TRY(move_into(stream_, create_raw_stream(context_)));
    return move_into(streams_, Streams::open(context_, info_));
  }

  const Info& info() const override { return info_; }
  std::uint64_t used_bytes() override {
    std::size_t available = 0;
    std::size_t total = 0;
    return context_.api().cuMemGetInfo(&available, &total) == CUDA_SUCCESS ? total - available : 0;
  }

  Result<NewSegment> create_segment(MemoryKind kind, Address address, std::uint64_t size) override {
    return memory_->create(kind, address, size);
  }
  Result<std::unique_ptr<Segment>> import_segment(MemoryKind kind, Address address, std::uint64_t size,
                                                  int descriptor) override {
    return memory_->import(kind, address, size, descriptor);
  }

  Status zero(Address address, std::uint64_t size) override {
    return finish(context_.api().cuMemsetD8Async(address, 0, size, stream_.get()), "zero a buffer");
  }
  // The driver would refuse a range of host memory that spans several pinned pieces.
  Status write(Address address, std::span<const std::byte> bytes) override {
    if (info_.host_memory.holds(address)) {
      copy_span(bytes, reinterpret_cast<std::byte*>(address));
      return {};
    }
    return finish(context_.api().cuMemcpyHtoDAsync(address, bytes.data(), bytes.size(), stream_.get()),
                  "write a buffer");
  }
  Status read(Address address, std::span<std::byte> bytes) override {
    if (info_.host_memory.holds(address)) {
      std::copy_n(reinterpret_cast<const std::byte*>(address), bytes.size(), bytes.begin());
      return {};
    }
    return finish(context_.api().cuMemcpyDtoHAsync(bytes.data(), address, bytes.size(), stream_.get()),
                  "read a buffer");
  }
  Result<std::vector<std::uint64_t>> digest(std::span<const Region> regions) override {
    return digests_.sum(regions, stream_.get());
  }

  Result<std::unique_ptr<Module>> load(std::string_view code, const std::string& symbol) override {
    return CudaModule::load(context_, info_.limits, code, symbol);
  }
  Result<std::unique_ptr<LoadedCubin>> load_cubin(const CubinImage& image) override {
    auto cubin = CudaCubin::load(context_, info_.limits, image);
    GANTRY_TRY(cubin);
    for (const auto& [symbol, value] : image.variables) {
      const auto address = (*cubin)->find_variable(std::string(symbol), value.size());
      GANTRY_TRY(address);
      GANTRY_TRY(finish(context_.api().cuMemcpyHtoDAsync(*address, value.data(), value.size(), stream_.get()),
                        "set a variable of the cubin"));
    }
    return std::unique_ptr<LoadedCubin>(std::move(cubin).value());
  }
  Status load_matmul_library() override { return load_cublas(); }
  Result<MatmulChoice> choose_matmul(const MatmulCall& call) override {
    return choose_with_cublas(context_, call);
  }
  Result<std::unique_ptr<Stream>> create_stream(Signals& signals, Priority priority) override {
    return streams_->create(signals, priority);
  }
  Result<std::unique_ptr<Graph>> record(std::span<const Op> ops) override { return streams_->record(ops); }

 private:
  Status set_limit(CUlimit limit, std::uint64_t bytes, std::string_view flag) {
    if (bytes == 0) return {};
    const Driver& cu = context_.api();
    // The driver may make the heap only when a kernel needs it, and so take a size that can never fit.
    const CUresult result =
        bytes < info_.memory_bytes ? cu.cuCtxSetLimit(limit, bytes) : CUDA_ERROR_OUT_OF_MEMORY;
    const Status status = cu.check(result, fmt::format("give kernels {} {}", flag, bytes));
    return status.ok() ? status : invalid("{}; choose a smaller size", status.message());
  }

  Status finish(CUresult queued, std::string_view action) {
    const Driver& cu = context_.api();
    return cu.check(queued != CUDA_SUCCESS ? queued : cu.cuStreamSynchronize(stream_.get()), action);
  }

  Context context_;
  Info info_;
  std::unique_ptr<Memory> memory_;
  OwnedStream stream_;
  std::unique_ptr<Streams> streams_;
  Digests digests_{context_, info_.limits};
};

}  // namespace
}  // namespace cuda

Result<std::unique_ptr<Device>> open_cuda_device(int ordinal, const KernelMemory& memory) {
  const auto driver = load_driver();
  GANTRY_TRY(driver);
  const Driver& cu = **driver;
  CUdevice gpu = 0;
  CUcontext context = nullptr;
  int visible = 0;
  GANTRY_TRY(cu.check(cu.cuDeviceGetCount(&visible), "count GPUs"));
  if (visible > 0 && ordinal >= visible)
    return error(Code::kNotFound, "there is no such GPU: CUDA shows {}, numbered from 0", visible);
  GANTRY_TRY(cu.check(cu.cuDeviceGet(&gpu, ordinal), "find a GPU"));
  GANTRY_TRY(cuda::check_gpu(cu, gpu));
  const CUresult retained = cu.cuDevicePrimaryCtxRetain(&context, gpu);
  if (retained == CUDA_ERROR_DEVICE_UNAVAILABLE && cuda::describe_gpu(cu, gpu).exclusive)
    return error(Code::kFailedPrecondition,
                 "the GPU is in exclusive-process mode, and another process has it");
  GANTRY_TRY(cu.check(retained, "create a CUDA context"));
  auto device = std::make_unique<cuda::CudaDevice>(cu, gpu, context);
  GANTRY_TRY(device->set_kernel_memory(memory));
  GANTRY_TRY(device->start());
  return device;
}

}  // namespace gantry::device

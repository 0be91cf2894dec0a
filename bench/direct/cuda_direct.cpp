#include <algorithm>
#include <atomic>
#include <map>

#include "bench/direct/cuda_program.h"
#include "bench/direct/variants.h"
#include "common/errors.h"
#include "server/device/cuda/gpu.h"

namespace gantry::bench {
namespace {

// Releasing the context frees the stream, the modules and the memory.
class CudaDirect final : public Direct {
 public:
  CudaDirect(const device::Driver& cu, Variants variants) : cu_(cu), variants_(std::move(variants)) {}
  ~CudaDirect() override {
    if (context_ != nullptr) cu_.cuDevicePrimaryCtxRelease(device_);
  }

  // A context's default is to spin while there are more CPUs than contexts in the process.
  Status start() {
    GANTRY_TRY(cu_.check(cu_.cuDeviceGet(&device_, 0), "find a GPU"));
    gpu_ = device::cuda::describe_gpu(cu_, device_);
    GANTRY_TRY(cu_.check(cu_.cuDevicePrimaryCtxRetain(&context_, device_), "make a context"));
    GANTRY_TRY(adopt());
    GANTRY_TRY(move_into(word_, allocate_pinned(sizeof(std::uint64_t))));
    word().store(0);
    return cu_.check(cu_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "make a stream");
  }

  Status adopt() override { return cu_.check(cu_.cuCtxSetCurrent(context_), "use a context"); }

  bool under_mps() const override { return cu_.attribute(device_, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0; }
  std::uint32_t max_shared_bytes() const override { return gpu_.limits.shared_bytes; }

  std::uint64_t used_bytes() const override {
    std::size_t available = 0;
    std::size_t total = 0;
    cu_.cuMemGetInfo(&available, &total);
    return total - available;
  }

  Result<BufferView> allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    GANTRY_TRY(cu_.check(cu_.cuMemAlloc(&address, bytes), "allocate device memory"));
    return BufferView{address, 0, bytes};
  }

  Result<BufferView> allocate_pinned(std::size_t bytes) override {
    void* memory = nullptr;
    GANTRY_TRY(cu_.check(cu_.cuMemAllocHost(&memory, bytes), "allocate pinned memory"));
    return BufferView{reinterpret_cast<std::uintptr_t>(memory), 0, bytes};
  }

  Status write(BufferView to, std::span<const std::byte> bytes) override {
    GANTRY_TRY(
        cu_.check(cu_.cuMemcpyHtoDAsync(address_of(to), bytes.data(), bytes.size(), stream_), "write"));
    return synchronize();
  }

  Status read(BufferView from, std::span<std::byte> bytes) override {
    GANTRY_TRY(
        cu_.check(cu_.cuMemcpyDtoHAsync(bytes.data(), address_of(from), bytes.size(), stream_), "read"));
    return synchronize();
  }

  Result<std::unique_ptr<Program>> prepare(const Recording& recording, Launcher launcher) override {
    GANTRY_TRY(variants_.add(recording));
    auto program = std::make_unique<CudaProgram>(cu_, stream_);
    for (const Recording::Item& item : recording.items()) {
      if (const auto* copy = std::get_if<RecordedCopy>(&item)) {
        program->add_copy(*copy);
        continue;
      }
      const auto& launch = std::get<RecordedLaunch>(item);
      auto resolved = resolve(launch, variants_.target());
      GANTRY_TRY(resolved);
      const auto function = load(variants_.image(*resolved), launch.shared);
      GANTRY_TRY(function);
      program->add_launch(launch, *function, std::move(resolved->params),
                          gpu_.pdl && launch.overlaps && launcher != Launcher::kLoop);
    }
    if (launcher == Launcher::kGraph) GANTRY_TRY(program->build_graph());
    return program;
  }

  Status signal(BufferView to, std::uint64_t value) override {
    return cu_.check(cu_.cuStreamWriteValue64(stream_, address_of(to), value, CU_STREAM_WRITE_VALUE_DEFAULT),
                     "queue a signal");
  }

  Status synchronize() override { return cu_.check(cu_.cuStreamSynchronize(stream_), "wait for the GPU"); }

  Status wait(Wait how) override {
    if (how == Wait::kInDriver) return synchronize();
    if (how == Wait::kBlocking) return sleep_until_idle();
    GANTRY_TRY(signal(word_, ++signals_));
    return watch_until([&] { return word().load() == signals_; }, how);
  }

 private:
  Status sleep_until_idle() {
    if (idle_ == nullptr) {
      GANTRY_TRY(cu_.check(cu_.cuEventCreate(&idle_, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING),
                           "make an event"));
    }
    GANTRY_TRY(cu_.check(cu_.cuEventRecord(idle_, stream_), "queue an event"));
    return cu_.check(cu_.cuEventSynchronize(idle_), "wait for the GPU");
  }

  std::atomic_ref<std::uint64_t> word() const {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(address_of(word_)));
  }

  struct Loaded {
    CUfunction function = nullptr;
    int most_shared = 0;
  };

  Result<CUfunction> load(const protocol::Image& image, std::uint32_t shared_bytes) {
    auto& [function, most_shared] = loaded_[&image];
    if (function == nullptr) {
      CUmodule module = nullptr;
      GANTRY_TRY(cu_.check(cu_.cuModuleLoadData(&module, image.code().data()), "load a kernel"));
      GANTRY_TRY(
          cu_.check(cu_.cuModuleGetFunction(&function, module, image.symbol().c_str()), "find a kernel"));
    }
    most_shared = std::max(most_shared, static_cast<int>(shared_bytes));
    GANTRY_TRY(cu_.check(
        cu_.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_shared),
        "allow shared memory"));
    return function;
  }

  const device::Driver& cu_;
  Variants variants_;
  std::map<const protocol::Image*, Loaded> loaded_;
  CUdevice device_ = 0;
  device::Info gpu_;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  CUevent idle_ = nullptr;
  // The stream writes the count of signals to this pinned word.
  BufferView word_;
  std::uint64_t signals_ = 0;
};

}  // namespace

Result<std::unique_ptr<Direct>> Direct::open(const std::string& target, const std::string& cache_folder) {
  const auto driver = device::load_driver();
  GANTRY_TRY(driver);
  auto direct = std::make_unique<CudaDirect>(**driver, Variants(target, cache_folder));
  GANTRY_TRY(direct->start());
  return direct;
}

}  // namespace gantry::bench

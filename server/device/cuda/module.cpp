#include "server/device/cuda/module.h"

#include "common/errors.h"
#include "common/module/code.h"
#include "common/module/entry.h"
#include "common/text.h"
#include "server/device/cuda/enqueue.h"

namespace gantry::device::cuda {
namespace {

bool is_about_the_code(CUresult result) {
  return result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
         result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
         result == CUDA_ERROR_INVALID_SOURCE;
}

Result<OwnedModule> load_code(const Context& context, std::string_view code) {
  const Driver& cu = context.api();
  CUmodule handle = nullptr;
  const CUresult result = cu.cuModuleLoadData(&handle, code.data());
  const Status status = cu.check(result, "load the kernel");
  // The toolkit that made the code need not be the one that built Gantry, and may be newer than the driver.
  if (is_about_the_code(result))
    return invalid("{}; the driver serves CUDA up to {}", status.message(), driver_cuda_release().value());
  GANTRY_TRY(status);
  return OwnedModule(handle, {&context});
}

std::string quoted_symbol(const std::string& symbol) { return "'" + printable(shorten(symbol, 256)) + "'"; }

}  // namespace

Result<std::unique_ptr<CudaCubin>> CudaCubin::load(const Context& context, const Limits& limits,
                                                   const CubinImage& image) {
  auto loaded = load_code(context, image.code);
  GANTRY_TRY(loaded);
  return std::unique_ptr<CudaCubin>(
      new CudaCubin(context, limits, std::move(loaded).value(), image.is_tile_code));
}

Result<Address> CudaCubin::find_variable(const std::string& symbol, std::size_t size) const {
  const Driver& cu = context_.api();
  CUdeviceptr address = 0;
  std::size_t has = 0;
  const CUresult result = cu.cuModuleGetGlobal(&address, &has, module_.get(), symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) return invalid("the cubin has no variable {}", quoted_symbol(symbol));
  GANTRY_TRY(cu.check(result, "find a variable of the cubin"));
  if (has != size)
    return invalid("the cubin's variable {} has {} bytes, and its value has {}", quoted_symbol(symbol), has,
                   size);
  return Address{address};
}

Result<std::unique_ptr<Module>> CudaCubin::load(const std::string& symbol) const {
  const Driver& cu = context_.api();
  CUfunction function = nullptr;
  const CUresult result = cu.cuModuleGetFunction(&function, module_.get(), symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) return invalid("the cubin has no kernel {}", quoted_symbol(symbol));
  GANTRY_TRY(cu.check(result, "load the kernel"));
  return CudaModule::load_function(context_, limits_, function, is_tile_code_);
}

Result<std::unique_ptr<Module>> CudaModule::load(const Context& context, const Limits& limits,
                                                 std::string_view code, const std::string& symbol) {
  auto loaded = load_code(context, code);
  GANTRY_TRY(loaded);
  std::unique_ptr<CudaModule> module(new CudaModule(context, std::move(loaded).value()));
  if (context.api().cuModuleGetFunction(&module->function_, module->module_.get(), symbol.c_str()) !=
      CUDA_SUCCESS)
    GANTRY_TRY(module->find_function(symbol));
  GANTRY_TRY(module->prepare(limits, gantry::module::is_tile_code(code)));
  return module;
}

Result<std::unique_ptr<Module>> CudaModule::load_function(const Context& context, const Limits& limits,
                                                          CUfunction function, bool is_tile_code) {
  std::unique_ptr<CudaModule> module(new CudaModule(context, OwnedModule(nullptr, {&context})));
  module->function_ = function;
  GANTRY_TRY(module->prepare(limits, is_tile_code));
  return module;
}

Status CudaModule::prepare(const Limits& limits, bool is_tile_code) {
  const Driver& cu = context_.api();
  // Lazy loading would otherwise do this inside the first launch.
  GANTRY_TRY(cu.check(cu.cuFuncLoad(function_), "load the kernel"));

  facts_.max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  facts_.static_shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  facts_.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
  facts_.param_sizes = param_sizes();
  required_cluster_ = {attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                       attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                       attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  facts_.is_tile_code = is_tile_code;
  // The driver makes a cluster of each block of tile code, whatever the grid.
  facts_.requires_cluster = volume(required_cluster_) != 0 && !is_tile_code;
  needs_cluster_stated_ = volume(required_cluster_) == 0 && !is_tile_code &&
                          attribute(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) != 0;
  GANTRY_TRY(
      cu.check(cu.cuFuncSetAttribute(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     static_cast<int>(limits.shared_bytes - facts_.static_shared_bytes)),
               "allow the kernel all shared memory"));
  if (context_.attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0) return {};
  return cu.check(cu.cuFuncSetAttribute(function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
                  "allow the kernel large clusters");
}

Status CudaModule::find_function(const std::string& entry) {
  const Driver& cu = context_.api();
  unsigned count = 0;
  GANTRY_TRY(cu.check(cu.cuModuleGetFunctionCount(&count, module_.get()), "list the module's kernels"));
  std::vector<CUfunction> functions(count);
  if (count != 0)
    GANTRY_TRY(
        cu.check(cu.cuModuleEnumerateFunctions(functions.data(), count, module_.get()), "list its kernels"));
  std::vector<std::string> symbols;
  for (CUfunction function : functions) {
    const char* name = nullptr;
    GANTRY_TRY(cu.check(cu.cuFuncGetName(&name, function), "name a kernel"));
    symbols.emplace_back(name);
  }
  const auto symbol = module::find_entry(entry, symbols);
  GANTRY_TRY(symbol);
  return cu.check(cu.cuModuleGetFunction(&function_, module_.get(), symbol->c_str()), "find the kernel");
}

// The driver tells the number of parameters only by refusing the index after the last.
std::vector<std::uint32_t> CudaModule::param_sizes() const {
  std::vector<std::uint32_t> sizes;
  std::size_t offset = 0;
  std::size_t size = 0;
  while (context_.api().cuFuncGetParamInfo(function_, sizes.size(), &offset, &size) == CUDA_SUCCESS)
    sizes.push_back(size);
  return sizes;
}

std::uint32_t CudaModule::attribute(CUfunction_attribute which) const {
  int value = 0;
  context_.api().cuFuncGetAttribute(&value, which, function_);
  return value;
}

Status CudaModule::admit(const Geometry& geometry, const LaunchAttributes& attributes) const {
  const Dim3& grid = geometry.grid;
  const Dim3 cluster = facts_.requires_cluster ? required_cluster_ : attributes.cluster;
  if (attributes.cluster != Dim3{} && attributes.cluster != cluster) {
    return invalid("cluster {} differs from the kernel's __cluster_dims__ {}", to_string(attributes.cluster),
                   to_string(cluster));
  }
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0) {
    return invalid("grid {} is not a multiple of cluster {}", to_string(grid), to_string(cluster));
  }
  const std::uint64_t resident = resident_blocks(geometry, cluster);
  if (resident == 0) {
    const bool lacks_clusters =
        cluster != Dim3{} && context_.attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0;
    return invalid("cluster {} does not fit this GPU{}", to_string(cluster),
                   lacks_clusters ? ": clusters need sm_90 or later" : "");
  }
  if (attributes.cooperative && volume(grid) > resident) {
    return invalid("a cooperative grid of {} blocks does not fit this GPU, which holds {} of them",
                   volume(grid), resident);
  }
  return {};
}

double CudaModule::occupancy(const Geometry& geometry) const {
  // The driver chooses the threads of tile code by itself.
  if (facts_.is_tile_code) return 0;
  constexpr int kWarp = 32;
  const int threads = static_cast<int>(volume(geometry.block));
  int blocks = 0;
  context_.api().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function_, threads,
                                                             geometry.shared_bytes);
  const int filled = blocks * ((threads + kWarp - 1) / kWarp * kWarp);
  const int most = context_.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  return most > 0 ? static_cast<double>(filled) / most : 0;
}

std::uint64_t CudaModule::resident_blocks(const Geometry& geometry, const Dim3& cluster) const {
  if (occupancy_.block == geometry.block && occupancy_.cluster == cluster &&
      occupancy_.shared_bytes == geometry.shared_bytes) {
    return occupancy_.blocks;
  }
  const Driver& cu = context_.api();
  int count = 0;  // Stays 0 if the driver refuses.
  std::uint64_t blocks_each = volume(cluster);
  if (cluster == Dim3{}) {
    cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &count, function_, static_cast<int>(volume(geometry.block)), geometry.shared_bytes);
    blocks_each = context_.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  } else {
    const LaunchConfig config({cluster, geometry.block, geometry.shared_bytes}, {.cluster = cluster},
                              nullptr);
    cu.cuOccupancyMaxActiveClusters(&count, function_, config.get());
  }
  occupancy_ = {geometry.block, cluster, geometry.shared_bytes, count * blocks_each};
  return occupancy_.blocks;
}

}  // namespace gantry::device::cuda

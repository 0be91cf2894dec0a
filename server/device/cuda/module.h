// The kernels of the cuda device, and the cubins that many of them share.
#pragma once

#include <memory>

#include "server/device/cuda/context.h"
#include "server/device/device.h"

namespace gantry::device::cuda {

// One kernel, which owns its cubin or fatbin unless that is a CudaCubin. Any thread may load or destroy one,
// and one thread at a time calls admit().
class CudaModule final : public Module {
 public:
  // Gives INVALID_ARGUMENT if the driver refuses the code, or if the code has no such kernel.
  static Result<std::unique_ptr<Module>> load(const Context& context, const Limits& limits,
                                              std::string_view code, const std::string& symbol);
  // Loads a function of a cubin that outlives the result.
  static Result<std::unique_ptr<Module>> load_function(const Context& context, const Limits& limits,
                                                       CUfunction function, bool is_tile_code);

  CUfunction function() const { return function_; }
  // The driver refuses a launch of this kernel that states no cluster, even if a cluster is one block.
  bool needs_cluster_stated() const { return needs_cluster_stated_; }
  Status admit(const Geometry& geometry, const LaunchAttributes& attributes) const override;
  double occupancy(const Geometry& geometry) const override;

 private:
  CudaModule(const Context& context, OwnedModule module) : context_(context), module_(std::move(module)) {}

  // Looks for the kernel by its name in source. That is needed for a fatbin that only the driver could
  // unpack, whose symbols the compiler process has not seen.
  Status find_function(const std::string& entry);
  // Loads `function_`, learns its facts, and lifts the driver's default limits on it.
  Status prepare(const Limits& limits, bool is_tile_code);
  std::vector<std::uint32_t> param_sizes() const;
  std::uint32_t attribute(CUfunction_attribute which) const;
  // The most blocks that can run at once, or 0 if the block or cluster fits nowhere.
  std::uint64_t resident_blocks(const Geometry& geometry, const Dim3& cluster) const;

  const Context& context_;
  OwnedModule module_;
  CUfunction function_ = nullptr;
  Dim3 required_cluster_{0, 0, 0};
  bool needs_cluster_stated_ = false;

  // The last answer of resident_blocks(), which costs a driver call.
  mutable struct {
    Dim3 block{0, 0, 0};
    Dim3 cluster;
    std::uint32_t shared_bytes = 0;
    std::uint64_t blocks = 0;
  } occupancy_;
};

// A cubin whose kernels are loaded one by one. Whoever loads it owns it, and any thread may use it.
class CudaCubin final : public LoadedCubin {
 public:
  // Gives INVALID_ARGUMENT if the driver refuses the code. It leaves the variables as the cubin has them.
  static Result<std::unique_ptr<CudaCubin>> load(const Context& context, const Limits& limits,
                                                 const CubinImage& image);

  // Gives INVALID_ARGUMENT unless the cubin has a variable with this symbol and size.
  Result<Address> find_variable(const std::string& symbol, std::size_t size) const;
  Result<std::unique_ptr<Module>> load(const std::string& symbol) const override;

 private:
  CudaCubin(const Context& context, const Limits& limits, OwnedModule module, bool is_tile_code)
      : context_(context), limits_(limits), module_(std::move(module)), is_tile_code_(is_tile_code) {}

  const Context& context_;
  Limits limits_;
  OwnedModule module_;
  bool is_tile_code_;
};

}  // namespace gantry::device::cuda

// Turns an operation into driver calls. Direct launches and graph capture both come through here.
#pragma once

#include <array>

#include "common/signature.h"
#include "server/device/cuda/driver.h"
#include "server/device/op.h"

namespace gantry::device::cuda {

Status enqueue(const Driver& cu, const Op& op, CUstream stream);

// Geometry and attributes as cuLaunchKernelEx takes them.
class LaunchConfig {
 public:
  LaunchConfig(const Geometry& geometry, const LaunchAttributes& attributes, CUstream stream);
  LaunchConfig(const LaunchConfig&) = delete;
  LaunchConfig& operator=(const LaunchConfig&) = delete;

  const CUlaunchConfig* get() const { return &config_; }

 private:
  CUlaunchAttributeValue& add(CUlaunchAttributeID id);

  std::array<CUlaunchAttribute, 3> attributes_{};
  CUlaunchConfig config_;
};

// A launch's parameters as the driver takes them.
class ParamPointers {
 public:
  explicit ParamPointers(const Op& op);

  void** get() { return pointers_.data(); }

 private:
  std::array<void*, kMaxParams> pointers_;
};

}  // namespace gantry::device::cuda

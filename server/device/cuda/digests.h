// Sums regions of memory with the kernel in digest.cu.
#pragma once

#include "server/device/cuda/scratch.h"
#include "server/device/device.h"

namespace gantry::device::cuda {

// The cuda device owns it, and one thread at a time uses it. It loads its kernel when it is first used, so
// that only a checked client's worker pays for that.
class Digests {
 public:
  Digests(const Context& context, const Limits& limits) : context_(context), limits_(limits) {}

  // Has the contract of Device::digest(), and does its work on that stream.
  Result<std::vector<std::uint64_t>> sum(std::span<const Region> regions, CUstream stream);

 private:
  const Context& context_;
  const Limits& limits_;
  std::unique_ptr<Module> kernel_;
  Scratch scratch_;
};

}  // namespace gantry::device::cuda

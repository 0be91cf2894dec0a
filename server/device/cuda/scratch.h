// Device memory for the results of Gantry's own kernels.
#pragma once

#include <bit>

#include "common/errors.h"
#include "server/device/cuda/context.h"
#include "server/device/op.h"

namespace gantry::device::cuda {

// One thread uses it. Freeing memory would stall the device, so what it outgrows stays allocated, which at
// most doubles the total.
class Scratch {
 public:
  // Gives the address of at least that many bytes, which may hold anything. It is good until the next call.
  Result<Address> take(const Context& context, std::size_t bytes) {
    if (bytes <= size_) return address_;
    const Driver& cu = context.api();
    const std::size_t size = std::bit_ceil(std::max<std::size_t>(bytes, 64 << 10));
    CUdeviceptr address = 0;
    GANTRY_TRY(cu.check(cu.cuMemAlloc(&address, size), "allocate memory to examine a batch"));
    size_ = size;
    return address_ = address;
  }

 private:
  Address address_ = 0;
  std::size_t size_ = 0;
};

}  // namespace gantry::device::cuda

// Device memory for the results of Gantry's own kernels.
#pragma once

#include <bit>
#include <map>
#include <mutex>

#include "common/errors.h"
#include "server/device/cuda/context.h"
#include "server/device/op.h"

namespace gantry::device::cuda {

// Lends blocks of memory. Freeing one would stall the device, so each is kept for its next use. Any thread
// may use it.
class Scratch {
 public:
  // Gives the address of at least that many bytes, which may hold anything. They are the caller's until the
  // pointer is destroyed, which must be before this object is.
  Result<std::shared_ptr<const Address>> borrow(const Context& context, std::size_t bytes) {
    const std::size_t size = std::bit_ceil(std::max<std::size_t>(bytes, 64 << 10));
    std::unique_lock lock(mutex_);
    const auto spare = spare_.extract(size);
    lock.unlock();
    CUdeviceptr address = spare ? spare.mapped() : 0;
    const Driver& cu = context.api();
    if (!spare) GANTRY_TRY(cu.check(cu.cuMemAlloc(&address, size), "allocate memory to examine a batch"));
    return std::shared_ptr<const Address>(new Address(address), [this, size](const Address* lent) {
      const std::lock_guard held(mutex_);
      spare_.emplace(size, *lent);
      delete lent;
    });
  }

 private:
  std::mutex mutex_;
  std::multimap<std::size_t, Address> spare_;  // By size.
};

}  // namespace gantry::device::cuda

// Runs small copies and fills, and all that touch host memory, as the kernel in transfer.cu.
//
// A graph of kernels alone launches several microseconds sooner than one with copy nodes, and can be patched.
// Host memory is pinned in pieces, and one of the driver's copies cannot span two.
#pragma once

#include <array>
#include <memory>

#include "server/device/cuda/context.h"
#include "server/device/device.h"

namespace gantry::device::cuda {

// The cuda device owns it. It never changes, so any thread may use it.
class Transfers {
 public:
  using Params = std::array<std::uint64_t, 4>;

  static Result<Transfers> load(const Context& context, const Info& info);

  // Calls `use` with the launch that does the operation, or with the operation itself if it needs none. The
  // launch is valid only during that call.
  template <typename Use>
  Status lowered(const Op& op, Use use) const {
    if (!op.is_transfer() || !takes(op)) return use(op);
    Params params{};
    return use(launch_for(op, params));
  }

  // Gives a launch that stores the GPU's time, in nanoseconds, at the address. It views `params`.
  Op read_clock(Address to, Params& params) const;

 private:
  Transfers(std::unique_ptr<Module> kernel, const AddressRange& host)
      : kernel_(std::move(kernel)), host_(host) {}

  bool takes(const Op& transfer) const;
  Op launch_for(const Op& transfer, Params& params) const;
  Op launch_with(const Params& params, std::uint32_t blocks, std::uint32_t threads) const;

  std::unique_ptr<Module> kernel_;
  AddressRange host_;
};

}  // namespace gantry::device::cuda

#include "server/device/cuda/transfers.h"

#include <algorithm>

#include "common/errors.h"
#include "server/device/cuda/module.h"
#include "transfer.fatbin.inc"

namespace gantry::device::cuda {
namespace {

constexpr std::uint32_t kTransferThreads = 256;
constexpr std::uint64_t kBytesPerBlock = std::uint64_t{16} * kTransferThreads;
// This many blocks keep the bus busy, and leave most of the GPU to others.
constexpr std::uint64_t kMaxTransferBlocks = 64;

}  // namespace

Result<Transfers> Transfers::load(const Context& context, const Info& info) {
  auto kernel = CudaModule::load(context, info.limits,
                                 {reinterpret_cast<const char*>(kTransferFatbin), sizeof kTransferFatbin},
                                 "gantry_transfer");
  if (!kernel.ok()) return within("Gantry's copy kernel", kernel.status());
  return Transfers(std::move(kernel).value(), info.host_memory);
}

bool Transfers::takes(const Op& transfer) const {
  return transfer.is_patchable() || host_.holds(transfer.destination) ||
         (transfer.kind == OpKind::kCopy && host_.holds(transfer.source));
}

Op Transfers::launch_for(const Op& transfer, Params& params) const {
  const bool is_fill = transfer.kind == OpKind::kFill;
  std::uint64_t source = transfer.source;
  for (std::uint32_t bits = 8 * transfer.width; is_fill && bits < 64; bits *= 2)
    source = (source & ((std::uint64_t{1} << bits) - 1)) | source << bits;
  params = {transfer.destination, source, transfer.size, is_fill ? 1U : 0U};
  const auto blocks = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
      (transfer.size + kBytesPerBlock - 1) / kBytesPerBlock, 1, kMaxTransferBlocks));
  return launch_with(params, blocks, kTransferThreads);
}

Op Transfers::read_clock(Address to, Params& params) const {
  params = {to, 0, 0, 2};
  return launch_with(params, 1, 1);
}

Op Transfers::launch_with(const Params& params, std::uint32_t blocks, std::uint32_t threads) const {
  static constexpr std::array<std::uint32_t, 4> kOffsets{0, 8, 16, 24};
  return {.module = kernel_.get(),
          .geometry = {{blocks, 1, 1}, {threads, 1, 1}, 0},
          .params = params,
          .param_offsets = kOffsets};
}

}  // namespace gantry::device::cuda

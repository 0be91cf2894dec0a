#include "server/device/cuda/digests.h"

#include <algorithm>

#include "digest.fatbin.inc"
#include "server/device/cuda/enqueue.h"
#include "server/device/cuda/module.h"

namespace gantry::device::cuda {
namespace {

constexpr std::uint32_t kDigestThreads = 256;
constexpr std::uint64_t kElementsPerBlock = std::uint64_t{32} * kDigestThreads;
constexpr std::uint64_t kMaxDigestBlocks = 256;

}  // namespace

Result<std::vector<std::uint64_t>> Digests::sum(std::span<const Region> regions, CUstream stream) {
  std::vector<std::uint64_t> sums(regions.size());
  if (regions.empty()) return sums;
  if (!kernel_) {
    const std::string_view code(reinterpret_cast<const char*>(kDigestFatbin), sizeof kDigestFatbin);
    GANTRY_TRY(within("Gantry's checking kernel",
                      move_into(kernel_, CudaModule::load(context_, limits_, code, "gantry_digest"))));
  }
  const std::size_t sums_bytes = std::span(sums).size_bytes();
  const auto memory = scratch_.borrow(context_, regions.size_bytes() + sums_bytes);
  GANTRY_TRY(memory);
  const Address listed = **memory;
  const Address summed = listed + regions.size_bytes();
  const Driver& cu = context_.api();
  constexpr std::string_view kAction = "check buffers";
  GANTRY_TRY(cu.check(cu.cuMemcpyHtoDAsync(listed, regions.data(), regions.size_bytes(), stream), kAction));
  GANTRY_TRY(cu.check(cu.cuMemsetD8Async(summed, 0, sums_bytes, stream), kAction));

  const std::uint64_t largest = std::ranges::max(regions, {}, &Region::count).count;
  const auto blocks =
      static_cast<std::uint32_t>(std::clamp<std::uint64_t>(largest / kElementsPerBlock, 1, kMaxDigestBlocks));
  for (std::size_t first = 0; first < regions.size(); first += limits_.grid.y) {
    static constexpr std::array<std::uint32_t, 2> kOffsets{0, 8};
    const std::array<std::uint64_t, 2> params{listed + first * sizeof(Region),
                                              summed + first * sizeof(sums[0])};
    const auto rows =
        static_cast<std::uint32_t>(std::min<std::size_t>(regions.size() - first, limits_.grid.y));
    GANTRY_TRY(enqueue(cu,
                       {.module = kernel_.get(),
                        .geometry = {{blocks, rows, 1}, {kDigestThreads, 1, 1}, 0},
                        .params = params,
                        .param_offsets = kOffsets},
                       stream));
  }
  GANTRY_TRY(cu.check(cu.cuMemcpyDtoHAsync(sums.data(), summed, sums_bytes, stream), kAction));
  GANTRY_TRY(cu.check(cu.cuStreamSynchronize(stream), kAction));
  return sums;
}

}  // namespace gantry::device::cuda

// Adds the digest of region blockIdx.y to its sum. Any number of blocks along x does the whole job.
#include "../digest.h"

extern "C" __global__ void gantry_digest(const gantry::device::Region* regions, unsigned long long* sums) {
  const gantry::device::Region region = regions[blockIdx.y];
  const std::uint64_t stride = gridDim.x * blockDim.x;
  std::uint64_t sum = 0;
  for (std::uint64_t at = blockIdx.x * blockDim.x + threadIdx.x; at < region.count; at += stride)
    sum += digest_term(region, at);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0 && sum != 0) atomicAdd(&sums[blockIdx.y], sum);
}

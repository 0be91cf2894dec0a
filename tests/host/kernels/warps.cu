// For blocks of 72 threads: two whole warps, and one of 8 lanes.
#include "check.cuh"

constexpr unsigned kAll = 0xffffffff;

__global__ void k(Report* report) {
  const int t = threadIdx.x;
  const int lane = t % warpSize;
  const int first = t - lane;
  const int lanes = t < 64 ? 32 : 8;
  const unsigned present = t < 64 ? kAll : 0xff;

  CHECK(__shfl_sync(kAll, t, 3) == first + 3);
  CHECK(__shfl_sync(kAll, t, 5, 4) == t / 4 * 4 + 1);
  CHECK(__shfl_up_sync(kAll, t, 2) == (lane >= 2 ? t - 2 : t));
  CHECK(__shfl_up_sync(kAll, t, 2, 8) == (t % 8 >= 2 ? t - 2 : t));
  CHECK(__shfl_down_sync(kAll, t + 0.5, 3, 8) == (t % 8 < 5 ? t + 3.5 : t + 0.5));
  CHECK(__shfl_xor_sync(kAll, 1ll * t << 40, 5) == 1ll * (t ^ 5) << 40);
  CHECK(__shfl_xor_sync(kAll, t, 4, 4) == (t & ~4));

  CHECK(__ballot_sync(kAll, t % 2) == (0xaaaaaaaa & present));
  CHECK(__any_sync(kAll, lane == 7) && !__any_sync(kAll, 0));
  CHECK(__all_sync(kAll, 1) && !__all_sync(kAll, lane));
  CHECK(__match_any_sync(kAll, lane / 4) == 0xfu << lane / 4 * 4);
  CHECK(__reduce_add_sync(kAll, lane) == lanes * (lanes - 1) / 2);
  CHECK(__reduce_max_sync(kAll, -t) == -first);

  if (lane % 2 == 0) {
    CHECK(__activemask() == (0x55555555 & present));
    CHECK(__shfl_sync(0x55555555, t, 2) == first + 2);
    CHECK(__shfl_sync(0x55555555, t, 4) == first + 4);
  } else {
    CHECK(__activemask() == (0xaaaaaaaa & present));
    CHECK(__shfl_sync(0xaaaaaaaa, t, 1) == first + 1);
  }

  __shared__ int values[72];
  values[t] = t * t + blockIdx.x;
  __syncwarp();
  CHECK(values[t ^ 7] == (t ^ 7) * (t ^ 7) + blockIdx.x);

  FINISH();
  if (lane == 0 || lane >= 6) return;
  CHECK(__ballot_sync(kAll, 1) == 0x3e);
}

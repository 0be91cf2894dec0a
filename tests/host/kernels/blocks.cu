// For a grid of 2 x 3 x 2 blocks of 5 x 4 x 3 threads, with room for 60 ints of dynamic shared memory.
#include "check.cuh"

namespace views {
extern __shared__ __align__(16) unsigned char bytes[];

template <typename T>
__device__ __forceinline__ T* typed() {
  extern __shared__ T elements[];
  return elements;
}
}  // namespace views

__constant__ int kSquares[] = {0, 1, 4, 9};
__constant__ const int kCubes[] = {0, 1, 8, 27};
__device__ const char* const kWords[] = {"a", "b", "c"};

extern "C" __global__ void __launch_bounds__(60, 2) k(Report* __restrict__ report) {
  __shared__ int fixed[60];
  static __shared__ int block_number;
  extern __shared__ int dynamic[];
  const uint3 self = threadIdx;
  const int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const int b = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  CHECK(blockDim.z == 3 && gridDim.z == 2 && warpSize == 32);
  CHECK(kSquares[self.z] * self.z == kCubes[self.z] && *kWords[self.z] == 'a' + self.z);
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();

  fixed[t] = t + b;
  dynamic[t] = -t;
  if (t == 59) block_number = b;
  __syncthreads();
  CHECK(threadIdx.x == self.x && threadIdx.y == self.y && threadIdx.z == self.z);
  CHECK(fixed[59 - t] == 59 - t + b && block_number == b);
  CHECK(views::typed<int>()[59 - t] == t - 59);
  CHECK(reinterpret_cast<int*>(views::bytes)[59 - t] == t - 59);
  CHECK(reinterpret_cast<uintptr_t>(dynamic) % 16 == 0);
  if (t == 0) CHECK((atomicOr(&report->scratch[0], 1 << b) >> b & 1) == 0 && b < 12);

  CHECK(__syncthreads_count(t % 3 == 0) == 20);
  CHECK(__syncthreads_and(t < 60) && !__syncthreads_and(t != 7));
  CHECK(__syncthreads_or(t == 7) && !__syncthreads_or(0));

  FINISH();
  if (t < 10 || t >= 50) return;
  CHECK(__syncthreads_count(1) == 40);
}

// Copies, fills and readings of the clock, as one kernel. Any grid of one dimension and at least 16 threads
// does the whole job.
#include <cstdint>

namespace {

// In a graph this kernel starts before the one ahead of it has ended. It waits as late as it can, so that its
// parameters and most of its code have been fetched by then. The wait also covers the kernels before that
// one, even if that one never waits itself, as measured on an H200.
__device__ void await_kernel_ahead() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// Moves the middle in words, and the ends in bytes. read(Word{}, offset) gives the contents at an offset. A
// read of host memory takes a microsecond, so the ends are read before anything is stored, and all wait at
// once. A watchable copy (server/device/op.h) relies on the words, and on each byte being stored once.
template <typename Word, typename Read>
__device__ void move(char* to, std::uint64_t size, Read read) {
  const std::uint64_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  const std::uint64_t stride = sizeof(Word) * gridDim.x * blockDim.x;
  const std::uint64_t head = min(size, -reinterpret_cast<std::uint64_t>(to) % sizeof(Word));
  const std::uint64_t tail = size - (size - head) % sizeof(Word);
  await_kernel_ahead();
  const char of_head = thread < head ? read(char{}, thread) : 0;
  const char of_tail = thread < size - tail ? read(char{}, tail + thread) : 0;
  for (std::uint64_t at = head + thread * sizeof(Word); at < tail; at += stride)
    *reinterpret_cast<Word*>(to + at) = read(Word{}, at);
  if (thread < head) to[thread] = of_head;
  if (thread < size - tail) to[tail + thread] = of_tail;
}

struct Memory {
  const char* from;

  template <typename Word>
  __device__ Word operator()(Word, std::uint64_t at) const {
    return *reinterpret_cast<const Word*>(from + at);
  }
};

// The pattern's period divides both 8 and the destination's address.
struct Pattern {
  std::uint64_t bytes;

  __device__ ulonglong2 operator()(ulonglong2, std::uint64_t) const { return {bytes, bytes}; }
  __device__ char operator()(char, std::uint64_t at) const {
    return static_cast<char>(bytes >> (at % 8 * 8));
  }
};

}  // namespace

// `task` is 0 for a copy, whose `source` is an address, and 1 for a fill, whose `source` is its pattern
// repeated to 8 bytes. With 2, the kernel stores the GPU's time in nanoseconds.
extern "C" __global__ void gantry_transfer(char* to, std::uint64_t source, std::uint64_t size,
                                           std::uint64_t task) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  if (task == 2) {
    await_kernel_ahead();
    std::uint64_t now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    *reinterpret_cast<std::uint64_t*>(to) = now;
    return;
  }
  if (task == 1) return move<ulonglong2>(to, size, Pattern{source});
  const Memory memory{reinterpret_cast<const char*>(source)};
  const std::uint64_t skew = reinterpret_cast<std::uint64_t>(to) ^ source;
  if (skew % 16 == 0) return move<ulonglong2>(to, size, memory);
  if (skew % 4 == 0) return move<std::uint32_t>(to, size, memory);
  move<char>(to, size, memory);
}

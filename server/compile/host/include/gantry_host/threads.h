// A thread's place in the grid, block barriers, clocks and traps.
#pragma once

#include "abi.h"
#include "vectors.h"

// The compiler driver knows these by their namespace: every other thread-local is shared memory.
inline namespace gantry_builtins {
// Sanitizers misjudge the size of thread-local storage that is aligned to only 16 bytes.
alignas(64) thread_local gantry_host::Block* gantry_block;
thread_local uint3 threadIdx;
thread_local uint3 blockIdx;
thread_local dim3 blockDim{0, 0, 0};
thread_local dim3 gridDim{0, 0, 0};
}  // namespace gantry_builtins

constexpr int warpSize = gantry_host::kWarpSize;

namespace gantry_host {

// Held around a call in which the block's other threads run.
struct Turn {
  uint3 thread = threadIdx;
  ~Turn() { threadIdx = thread; }
};

}  // namespace gantry_host

inline int __syncthreads_count(int vote) {
  const gantry_host::Turn turn;
  return gantry_block->barrier(gantry_block, vote);
}
inline void __syncthreads() { __syncthreads_count(0); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

// Kernels of a stream never overlap here.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

inline long long clock64() { return gantry_block->nanoseconds(); }
extern "C" long clock() noexcept;
inline void __nanosleep(unsigned nanoseconds) { gantry_block->sleep(nanoseconds); }

[[noreturn]] inline void __trap() {
  gantry_block->trap(gantry_block);
  __builtin_unreachable();
}

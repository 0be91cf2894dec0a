// CUDA's keywords, in terms of GCC's.
#pragma once

#define __CUDACC__ 1

#define GANTRY_HOST_QUOTE_(text) #text
#define GANTRY_HOST_QUOTE(text) GANTRY_HOST_QUOTE_(text)

#define __host__
#define __device__
#define __grid_constant__
#define __managed__
#define __forceinline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __maxnreg__(count)
#define __builtin_assume(condition) ((condition) ? void() : __builtin_unreachable())
// Empty, since the standard library spells GCC's attribute this way.
#define __noinline__

// These two change nothing that runs. They are marks that object_file.cpp reads back: an
// alignment that no other function has, and one no-op for each thread, placed before the function.
#define __global__ __attribute__((noinline, noclone, no_icf, aligned(512)))
#define __launch_bounds__(threads, ...) __attribute__((patchable_function_entry((threads), (threads))))

// An OS thread runs one block at a time.
#define __shared__ thread_local

// The section tells it from a mutable variable. Each has its own, as const and plain ones cannot share.
#define __constant__ __attribute__((section(".constant." GANTRY_HOST_QUOTE(__COUNTER__))))

#define __cluster_dims__(...) \
  _Pragma("GCC error \"__cluster_dims__ needs the cuda device: the host device has no clusters\"")

// Only a statement that the entry can reach is an error.
[[gnu::error("inline PTX needs the cuda device; guard it with #ifdef __CUDA_ARCH__")]] void
gantry_inline_ptx();
#define asm                        \
  if (gantry_inline_ptx(), true) { \
  } else                           \
    __asm__

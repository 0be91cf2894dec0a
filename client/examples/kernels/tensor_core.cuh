// The instructions of sm_80 and later that the kernels use. Elsewhere TENSOR_CORES is 0, and they do without.
//
// A warp holds an 8 x 8 matrix of halves in one register: lane 4r + q has columns 2q and 2q + 1 of row r.
#pragma once

#include "pack.cuh"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define TENSOR_CORES 1

// Adds a (16 x 16) times the transpose of b (8 x 16). `a` is top left, bottom left, top right, bottom right.
// Lane 4r + q gets columns 2q and 2q + 1 of row r in top[0] and top[1], and of row r + 8 in bottom.
__device__ inline void multiply_add(float* top, float* bottom, const unsigned (&a)[4], unsigned b_left,
                                    unsigned b_right) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_left), "r"(b_right));
}

__device__ inline unsigned transpose(unsigned matrix) {
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(matrix));
  return matrix;
}

__device__ inline unsigned pair_of(float first, float second) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

// Reads four matrices from shared memory. Lane 8m + r gives the address of row r of matrix m.
__device__ inline void load_matrices(unsigned (&matrices)[4], const __half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}

// Starts to copy a pack into shared memory.
template <int Divisor>
__device__ void start_copy(__half* to, const __half* from) {
  if constexpr (Divisor >= 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(to))), "l"(from)
                 : "memory");
  } else {
    *reinterpret_cast<uint4*>(to) = load<Divisor>(from).whole;
  }
}

__device__ inline void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for this thread's copies, but for its latest `Pending` groups.
template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

#else
#define TENSOR_CORES 0
#endif

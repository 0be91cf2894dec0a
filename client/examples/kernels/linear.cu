// out = EPILOGUE(in x transpose(weight) + bias), where `in` is tokens x DEPTH and `weight` is columns x
// DEPTH.
//
// A block makes TILE_ROWS x TILE_COLUMNS of the output, and each of its warps WARP_ROWS x kWarpColumns. Lane
// 4r + q of a warp sums pack q of rows r, r + 8 and so on. Shared memory holds STAGES slices of both
// operands.
#include "tensor_core.cuh"

constexpr int kWarpsAcross = TILE_COLUMNS / kWarpColumns;
constexpr int kThreads = 32 * kWarpsAcross * (TILE_ROWS / WARP_ROWS);
constexpr int kThreadRows = WARP_ROWS / 8;
// Where the hint says that the last tile is whole, the checks for its edge are not compiled.
constexpr bool kWholeTiles = GANTRY_DIV(tokens) % TILE_ROWS == 0;

using Sums = float[kThreadRows][kPack];

// Both are relative to the tile.
__device__ int warp_row() { return threadIdx.x / 32 / kWarpsAcross * WARP_ROWS; }
__device__ int warp_column() { return threadIdx.x / 32 % kWarpsAcross * kWarpColumns; }

// Rows beyond the edge repeat the last one, and are not stored.
__device__ int clamp_row(int row, int rows) { return kWholeTiles || row < rows ? row : rows - 1; }

#if TENSOR_CORES

template <int Divisor, int Rows, typename RowOf>
__device__ void start_slice(__half* to, const __half* from, RowOf row_of) {
  constexpr int kRowPacks = kSliceDepth / kPack;
  static_assert(Rows * kRowPacks % kThreads == 0, "each thread copies as many packs");
  const int first = threadIdx.x % kRowPacks * kPack;
#pragma unroll
  for (int step = 0; step < Rows; step += kThreads / kRowPacks) {
    const int row = step + threadIdx.x / kRowPacks;
    start_copy<Divisor>(to + row * kSlicePitch + first, from + row_of(row) * DEPTH + first);
  }
}

__device__ void multiply_slice(Sums& sums, const __half* inputs, const __half* weights) {
  const int lane = threadIdx.x % 32;
  inputs += (warp_row() + lane % 16) * kSlicePitch + lane / 16 * 8;
  weights += (warp_column() + lane / 16 * 8 + lane % 8) * kSlicePitch + lane / 8 % 2 * 8;
#pragma unroll
  for (int k = 0; k < kSliceDepth; k += 16) {
    unsigned b[2][4];
    load_matrices(b[0], weights + k);
    load_matrices(b[1], weights + 16 * kSlicePitch + k);
#pragma unroll
    for (int row = 0; row < kThreadRows; row += 2) {
      unsigned a[4];
      load_matrices(a, inputs + 8 * row * kSlicePitch + k);
#pragma unroll
      for (int i = 0; i < kPack; i += 2) {
        multiply_add(&sums[row][i], &sums[row + 1][i], a, b[i / 4][i % 4], b[i / 4][i % 4 + 1]);
      }
    }
  }
}

__device__ void wait_and_multiply(Sums& sums, const __half* in, const __half* weight, int rows) {
  constexpr int kSlices = DEPTH / kSliceDepth;
  static_assert(STAGES <= kSlices);
  extern __shared__ uint4 shared[];
  const auto inputs = [](int slice) {
    return reinterpret_cast<__half*>(shared) + slice % STAGES * (TILE_ROWS + TILE_COLUMNS) * kSlicePitch;
  };
  const auto weights = [&](int slice) { return inputs(slice) + TILE_ROWS * kSlicePitch; };
  const auto start_inputs = [&](int slice) {
    start_slice<GANTRY_DIV(in), TILE_ROWS>(inputs(slice), in + slice * kSliceDepth,
                                           [&](int row) { return clamp_row(row, rows); });
  };
  // The tensor cores give a lane two columns of every eight. Weights in this order make those a whole pack.
  const auto start_weights = [&](int slice) {
    start_slice<GANTRY_DIV(weight), TILE_COLUMNS>(weights(slice), weight + slice * kSliceDepth, [](int row) {
      return row / 32 * 32 + row % 8 / 2 * 8 + row % 32 / 8 * 2 + row % 2;
    });
  };

  // Under PDL the weights arrive while the kernel before this one still runs.
#pragma unroll
  for (int slice = 0; slice < STAGES; ++slice) start_weights(slice);
  cudaGridDependencySynchronize();
#pragma unroll
  for (int slice = 0; slice < STAGES; ++slice) {
    start_inputs(slice);
    end_copy_group();
  }
#pragma unroll
  for (int slice = 0; slice < kSlices; ++slice) {
    wait_for_copies<STAGES - 1>();
    __syncthreads();
    multiply_slice(sums, inputs(slice), weights(slice));
    if (slice + STAGES < kSlices) {
      __syncthreads();
      start_weights(slice + STAGES);
      start_inputs(slice + STAGES);
    }
    end_copy_group();
  }
}

#else

__device__ void wait_and_multiply(Sums& sums, const __half* in, const __half* weight, int rows) {
  cudaGridDependencySynchronize();
  const int lane = threadIdx.x % 32;
  weight += (warp_column() + lane % 4 * kPack) * DEPTH;
  for (int k = 0; k < DEPTH; ++k) {
    float weights[kPack];
    for (int i = 0; i < kPack; ++i) weights[i] = __half2float(weight[i * DEPTH + k]);
    for (int row = 0; row < kThreadRows; ++row) {
      const float x = __half2float(in[clamp_row(warp_row() + 8 * row + lane / 4, rows) * DEPTH + k]);
      for (int i = 0; i < kPack; ++i) sums[row][i] += x * weights[i];
    }
  }
}

#endif

__global__ void __launch_bounds__(kThreads)
    linear(__half* out, const __half* in, const __half* weight, const __half* bias, int tokens, int columns) {
  GANTRY_ASSUME(columns);
  cudaTriggerProgrammaticLaunchCompletion();
  const int tile_row = blockIdx.y * TILE_ROWS;
  const int tile_column = blockIdx.x * TILE_COLUMNS;
  const int column = tile_column + warp_column() + threadIdx.x % 4 * kPack;
  const Pack biases = load<GANTRY_DIV(bias)>(bias + column);

  Sums sums = {};
  wait_and_multiply(sums, in + tile_row * DEPTH, weight + tile_column * DEPTH, tokens - tile_row);

  const int first_token = tile_row + warp_row() + threadIdx.x % 32 / 4;
  const auto inside = [&](int row) { return kWholeTiles || first_token + 8 * row < tokens; };
  const auto output = [&](int row) { return out + (first_token + 8 * row) * columns + column; };
  // All loads come before the first store, which they could not overtake.
#pragma unroll
  for (int row = 0; row < kThreadRows; ++row) {
    for (int i = 0; i < kPack; ++i) sums[row][i] += biases[i];
    if constexpr (EPILOGUE == kGelu) {
      for (float& sum : sums[row]) sum *= 0.5f + 0.5f * erff(sum * 0.70710678f);
    } else if constexpr (EPILOGUE == kAddToOutput) {
      const Pack old = inside(row) ? load<GANTRY_DIV(out)>(output(row)) : Pack{};
      for (int i = 0; i < kPack; ++i) sums[row][i] += old[i];
    }
  }
#pragma unroll
  for (int row = 0; row < kThreadRows; ++row) {
    if (inside(row)) store<GANTRY_DIV(out)>(output(row), sums[row]);
  }
}

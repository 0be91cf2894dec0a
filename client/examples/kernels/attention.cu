// Self-attention. Block (p, h) takes head h of position p. A token's row of `in` is its query, key and value.
#include "tensor_core.cuh"

constexpr int kPitch = 3 * kWidth;
static_assert(kHeadWidth == 4 * kPack, "four lanes hold a token's share of a head");

#if TENSOR_CORES

// A warp takes 16 queries, in registers alone. Lane 4r + q loads pack q of token r of each group of eight.
// That is not the tensor cores' order of columns, but it is the same order in queries and keys, and the order
// of the values comes back in the output.
__device__ void attend(__half* out, const __half* in) {
  constexpr int kGroups = 2 * kAttentionWarps;
  const int r = threadIdx.x % 32 / 4;
  const int q = threadIdx.x % 4;
  const int top = threadIdx.x / 32 * 16 + r;
  const auto load_token = [&](int token, int part) {
    return load<GANTRY_DIV(in)>(in + min(token, kTokens - 1) * kPitch + part * kWidth + q * kPack);
  };
  const Pack queries[2] = {load_token(top, 0), load_token(top + 8, 0)};
  Pack keys[kGroups];
  Pack values[kGroups];
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    keys[group] = load_token(8 * group + r, 1);
    values[group] = load_token(8 * group + r, 2);
  }

  float scores[2][2 * kGroups] = {};
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      const unsigned a[4] = {queries[0].pairs[i], queries[1].pairs[i], queries[0].pairs[i + 1],
                             queries[1].pairs[i + 1]};
      multiply_add(&scores[0][2 * group], &scores[1][2 * group], a, keys[group].pairs[i],
                   keys[group].pairs[i + 1]);
    }
  }

  float totals[2] = {};
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float most = -INFINITY;
#pragma unroll
    for (int i = 0; i < 2 * kGroups; ++i) {
      if (i / 2 * 8 + 2 * q + i % 2 >= kTokens) scores[half][i] = -INFINITY;
      most = fmaxf(most, scores[half][i]);
    }
    for (int lanes = 1; lanes < 4; lanes *= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, lanes));
#pragma unroll
    for (float& score : scores[half]) totals[half] += score = __expf((score - most) * rsqrtf(kHeadWidth));
    for (int lanes = 1; lanes < 4; lanes *= 2) totals[half] += __shfl_xor_sync(~0u, totals[half], lanes);
  }

  float sums[2][kPack] = {};
#pragma unroll
  for (int group = 0; group < kGroups; group += 2) {
    unsigned a[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float* pair = &scores[i % 2][2 * (group + i / 2)];
      a[i] = pair_of(pair[0], pair[1]);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      multiply_add(&sums[0][2 * i], &sums[1][2 * i], a, transpose(values[group].pairs[i]),
                   transpose(values[group + 1].pairs[i]));
    }
  }

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int token = top + 8 * half;
    const float scale = 1 / totals[half];
    for (float& sum : sums[half]) sum *= scale;
    if (token < kTokens) store<GANTRY_DIV(out)>(out + token * kWidth + q * kPack, sums[half]);
  }
}

#else

// A thread takes a query.
__device__ void attend(__half* out, const __half* in) {
  const int token = threadIdx.x;
  if (token >= kTokens) return;
  float query[kHeadWidth];
  for (int i = 0; i < kHeadWidth; ++i) query[i] = __half2float(in[token * kPitch + i]) * rsqrtf(kHeadWidth);

  float scores[kTokens] = {};
  float most = -INFINITY;
  for (int key = 0; key < kTokens; ++key) {
    for (int i = 0; i < kHeadWidth; ++i)
      scores[key] += query[i] * __half2float(in[key * kPitch + kWidth + i]);
    most = fmaxf(most, scores[key]);
  }
  float total = 0;
  for (float& score : scores) total += score = expf(score - most);

  for (int i = 0; i < kHeadWidth; ++i) {
    float sum = 0;
    for (int key = 0; key < kTokens; ++key)
      sum += scores[key] * __half2float(in[key * kPitch + 2 * kWidth + i]);
    out[token * kWidth + i] = __float2half(sum / total);
  }
}

#endif

__global__ void __launch_bounds__(32 * kAttentionWarps) attention(__half* out, const __half* in) {
  cudaTriggerProgrammaticLaunchCompletion();
  const int token = blockIdx.x * kTokens;
  const int first = blockIdx.y * kHeadWidth;
  cudaGridDependencySynchronize();
  attend(out + token * kWidth + first, in + token * kPitch + first);
}

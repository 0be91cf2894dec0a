// The kernels that treat each token apart. kTokenThreads neighbouring threads share a token, a pack each.
//
// Like all kernels here, each lets the next one start at once, reads its weights, which no kernel writes, and
// then waits for the one before it. Nothing is written before the wait, so buffers can be reused freely.
#include "pack.cuh"

__device__ float sum_over_token(float value) {
  for (int lanes = kTokenThreads / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0u, value, lanes);
  return value;
}

__device__ void normalize(float (&out)[kPack], const Pack& x, const Pack& gain, const Pack& bias) {
  float sum = 0;
  for (int i = 0; i < kPack; ++i) sum += x[i];
  const float mean = sum_over_token(sum) / kWidth;
  float squares = 0;
  for (int i = 0; i < kPack; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const float scale = rsqrtf(sum_over_token(squares) / kWidth + kNormEpsilon);
  for (int i = 0; i < kPack; ++i) out[i] = (x[i] - mean) * scale * gain[i] + bias[i];
}

__global__ void embed(__half* out, const unsigned char* cells, const __half* pieces, const __half* places,
                      int tokens) {
  cudaTriggerProgrammaticLaunchCompletion();
  const int token = blockIdx.x * kBlockTokens + threadIdx.x / kTokenThreads;
  const int first = threadIdx.x % kTokenThreads * kPack;
  const int place = token % kTokens;
  const Pack where = load<GANTRY_DIV(places)>(places + place * kWidth + first);
  cudaGridDependencySynchronize();

  if (GANTRY_DIV(tokens) % kBlockTokens != 0 && token >= tokens) return;
  // The remainder keeps a byte that is no Cell inside the table.
  const int piece = place == 0 ? kPieces - 1 : cells[token / kTokens * kCells + place - 1] % kPieces;
  const Pack what = load<GANTRY_DIV(pieces)>(pieces + piece * kWidth + first);
  float sum[kPack];
  for (int i = 0; i < kPack; ++i) sum[i] = what[i] + where[i];
  store<GANTRY_DIV(out)>(out + token * kWidth + first, sum);
}

__global__ void layer_norm(__half* out, const __half* in, const __half* gain, const __half* bias,
                           int tokens) {
  cudaTriggerProgrammaticLaunchCompletion();
  const int token = blockIdx.x * kBlockTokens + threadIdx.x / kTokenThreads;
  const int first = threadIdx.x % kTokenThreads * kPack;
  const Pack gains = load<GANTRY_DIV(gain)>(gain + first);
  const Pack biases = load<GANTRY_DIV(bias)>(bias + first);
  cudaGridDependencySynchronize();

  // A thread beyond the end still takes part in its warp's shuffles.
  const bool inside = GANTRY_DIV(tokens) % kBlockTokens == 0 || token < tokens;
  float normal[kPack];
  normalize(normal, load<GANTRY_DIV(in)>(in + (inside ? token : 0) * kWidth + first), gains, biases);
  if (inside) store<GANTRY_DIV(out)>(out + token * kWidth + first, normal);
}

// The last layer norm and both heads. A block takes a position, and kTokenThreads threads an output.
__global__ void heads(float* out, const __half* in, const __half* gain, const __half* bias,
                      const __half* policy_weight, const __half* policy_bias, const __half* value_weight,
                      const __half* value_bias) {
  cudaTriggerProgrammaticLaunchCompletion();
  const int output = threadIdx.x / kTokenThreads;
  const int first = threadIdx.x % kTokenThreads * kPack;
  const bool is_value = output == kColumns;
  const Pack gains = load<GANTRY_DIV(gain)>(gain + first);
  const Pack biases = load<GANTRY_DIV(bias)>(bias + first);
  const Pack weights = is_value ? load<GANTRY_DIV(value_weight)>(value_weight + first)
                                : load<GANTRY_DIV(policy_weight)>(policy_weight + output * kWidth + first);
  const float offset = __half2float(is_value ? value_bias[0] : policy_bias[output]);
  cudaGridDependencySynchronize();

  float normal[kPack];
  normalize(normal, load<GANTRY_DIV(in)>(in + blockIdx.x * kTokens * kWidth + first), gains, biases);
  float sum = 0;
  for (int i = 0; i < kPack; ++i) sum += normal[i] * weights[i];
  sum = sum_over_token(sum) + offset;
  if (first == 0) out[blockIdx.x * kOutputs + output] = is_value ? tanhf(sum) : sum;
}

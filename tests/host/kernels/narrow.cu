// For 65,536 threads: one for each 16-bit pattern.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "check.cuh"

// Checks a pattern against its definition, and the rounding of what lies between it and the next.
template <typename T, int kFractionBits>
__device__ void check_format(Report* report, unsigned short bits) {
  constexpr int kTop = 0x7fff >> kFractionBits;
  const auto value_of = [](int pattern) {
    const int exponent = (pattern & 0x7fff) >> kFractionBits;
    const int fraction = pattern % (1 << kFractionBits) + (exponent > 0 ? 1 << kFractionBits : 0);
    return ldexp(pattern & 0x8000 ? -1.0 : 1.0, max(exponent, 1) - kTop / 2 - kFractionBits) * fraction;
  };
  const auto bits_of = [](T value) { return __builtin_bit_cast(unsigned short, value); };
  const float wide = __builtin_bit_cast(T, bits);
  if ((bits & 0x7fff) >> kFractionBits == kTop) {
    CHECK(bits % (1 << kFractionBits) == 0 ? isinf(wide) && bits_of(wide) == bits : isnan(float(T(wide))));
    return;
  }
  CHECK(wide == value_of(bits) && bits_of(wide) == bits);
  const double middle = (value_of(bits) + value_of(bits + 1)) / 2;
  CHECK(bits_of(float(middle)) == bits + bits % 2);
  CHECK(bits_of(nextafterf(middle, 0)) == bits && bits_of(nextafterf(middle, 2 * middle)) == bits + 1);
  CHECK(bits_of(nextafter(middle, 0.0)) == bits && bits_of(nextafter(middle, 2 * middle)) == bits + 1);
}

__global__ void k(Report* report) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  check_format<half, 10>(report, t);
  check_format<nv_bfloat16, 7>(report, t);
  FINISH();
  if (t != 0) return;

  half x = __float2half(1.5f);
  x += half(2) * x;
  CHECK(__half2float(x) == 4.5f && int(x) == 4 && double(-x) == -4.5 && x > half(4) && __hlt(__hneg(x), x));
  CHECK(__half_as_ushort(__hadd(half(2048), half(1))) == 0x6800 && __hisinf(half(-1e6f)) == -1);
  CHECK(__hfma(x, 2, 1) == half(10) && hsqrt(half(9)) == half(3) && __hmax(x, 7) == half(7));
  const __half2 pair = __hfma2(__floats2half2_rn(1, 2), __float2half2_rn(3), __half2half2(x));
  CHECK(__low2float(pair) == 7.5f && __half22float2(pair + pair).y == 21);
  CHECK(__high2half(__shfl_sync(1, pair, 0)) == half(10.5f));
  CHECK(atomicAdd(&x, half(1)) == half(4.5f) && x == half(5.5f));
  const __nv_bfloat162 wide_pair = __hmul2(__floats2bfloat162_rn(257, 3), __float2bfloat162_rn(2));
  CHECK(__bfloat162float(wide_pair.x) == 512 && __bfloat1622float2(wide_pair).y == 6);
}

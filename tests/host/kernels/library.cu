// For one thread. It includes no standard header, unless the test puts some first.
#include "check.cuh"

static_assert(sizeof(float3) == 12 && alignof(float2) == 8 && alignof(float4) == 16 && alignof(uchar4) == 4);
static_assert(alignof(short4) == 8 && alignof(double2) == 16 && sizeof(uint32_t) == 4 && sizeof(size_t) == 8);
static_assert(sizeof(sqrt(1.0f)) == 4 && sizeof(std::exp(1.0f)) == 4 && sizeof(sqrt(1)) == 8);

#ifdef __CUDA_ARCH__
#error "the host device is no GPU"
#endif

inline __device__ __forceinline__ bool near(float x, double y) { return fabs(x - y) < 1e-6; }

__global__ void k(Report* report) {
  const uint one = blockDim.x;
  const float two = 2 * one;
  assert(one == 1);

  CHECK(near(rsqrtf(two), M_SQRT1_2) && near(__expf(one), M_E) && near(__logf(two), M_LN2));
  CHECK(near(cosf(M_PI * one), -1) && near(tanh(two), 0.9640275801) && near(erff(two), 0.9953222650));
  CHECK(powf(two, 3) == 8 && pow(two, 3) == 8 && fmaf(two, 3, 4) == 10 && __saturatef(two) == 1);
  CHECK(min(one, 5u) == 1 && max(-3, -int(one)) == -1 && max(two, 1.0f) == 2 && min(NAN, 2.0) == 2);
  CHECK(abs(-two / 4) == 0.5f && std::abs(-two / 4) == 0.5f && abs(-int(one)) == 1);
  CHECK(fmaxf(-INFINITY, two) == 2 && isinf(two * FLT_MAX) && std::isnan(sqrtf(-two)) && !isfinite(NAN));
  CHECK(__float2int_rn(two + 0.5f) == 2 && __float2int_ru(two + 0.5f) == 3 && __float2int_rd(-0.5f) == -1);
  CHECK(__float2int_rz(two * 1e20f) == INT_MAX && __float2uint_rz(-two) == 0 && __float2int_rn(NAN) == 0);
  CHECK(__float_as_uint(two) == 0x40000000 && __int_as_float(0x3f800000) == one);

  CHECK(__popc(0xf0 + one) == 5 && __clz(one) == 31 && __clz(one - 1) == 32 && __ffs(8 * one) == 4);
  CHECK(__brev(one) == 0x80000000 && __umulhi(0x80000000, 6 * one) == 3 && __dp4a(0x01ff, 0x0203, 10) == 9);
  CHECK(__mul24(0xffffff, 3 * one) == -3 && __umul24(0x1000002, 3 * one) == 6 && clock() >= 0);
  CHECK(__byte_perm(0x33221100, 0x77665544, 0x7410 * one) == 0x77441100);
  CHECK(__funnelshift_l(0x80000000, one, 1) == 3 && __funnelshift_r(2, one, 1) == 0x80000001);

  const float4 vector = make_float4(one, two, 3, 4);
  CHECK(__ldg(&vector).y == 2 && make_int2(5, 6).y == 6 && dim3(7).y == 1);

  int* word = report->scratch;
  CHECK(atomicAdd(word, 5) == 0 && atomicSub(word, 1) == 5 && atomicMax(word, 9) == 4);
  CHECK(atomicMin(word, -2) == 9 && atomicExch(word, 12) == -2 && atomicAnd(word, 6) == 12);
  CHECK(atomicXor(word, 5) == 4 && atomicCAS(word, 0, 8) == 1 && atomicCAS(word, 1, 8) == 1 && *word == 8);
  uint counter = 1;
  CHECK(atomicInc(&counter, 1) == 1 && atomicDec(&counter, 3) == 0 && counter == 3);
  double sum = 0.25;
  CHECK(atomicAdd(&sum, 1) == 0.25 && sum == 1.25);
  __threadfence();

  const long long before = clock64();
  __nanosleep(1000);
  CHECK(clock64() - before >= 1000);
  FINISH();
}

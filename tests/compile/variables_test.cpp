#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

using Variables = NeedsToolkit;

Source kernel_with(std::string_view outside, std::string_view inside) {
  return {fmt::format("{}\n__global__ void k(int* x, int i) {{ {}; }}", outside, inside), {"ptr x", "i32 i"}};
}

TEST_F(Variables, AMutableOneIsRefusedByName) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"__device__ int state;", "atomicAdd(&state, 1)"},
      {"__device__ int state;", ""},
      {"__device__ int state[2] = {1, 2};", "*x = state[i]"},
      {"namespace a { namespace { __device__ int state[2] = {1, 2}; } }", "printf(\"%p\", a::state)"},
      {"template <int N> __device__ int state = N;", "*x = state<3>"},
      {"__managed__ int state = 1;", "*x = state"},
      {"__constant__ int state[4];", "*x = state[i]"},
      {"", "static int state = 5; *x = state++"},
      {"", "static int state[8] = {1}; *x = atomicAdd(state + i, 1)"},
      {"__device__ __noinline__ void bump(int* p, int i) { p[i]++; }",
       "static int state[2]; bump(state, i); bump(x, i)"},
  };
  for (const auto& [outside, inside] : cases) {
    EXPECT_THAT(build(kernel_with(outside, inside)),
                testing::AllOf(IsRefused("state"), IsRefused("keep it in a buffer")))
        << outside << inside;
  }
}

TEST_F(Variables, ConstantDataIsFine) {
  EXPECT_OK(build(kernel_with(R"(
      __device__ const int table[] = {1, 2}, zeros[4] = {};
      __device__ const char* const names[] = {"a", "b"};
      __constant__ int bank[] = {3, 4};
      constexpr int none = 0, primes[] = {2, 3, 5};
      namespace a { __device__ const int inner[] = {6, 7}; })",
                              R"(static const int local[] = {8, 9};
      static const char word[] = "word";
      __shared__ int tile[2];
      tile[i] = i;
      assert(i < 2);
      printf("%s %s", names[i], word);
      x[table[i]] = zeros[i] + bank[i] + primes[i] + a::inner[i] + local[i] + tile[none])")));
}

}  // namespace
}  // namespace gantry::compile

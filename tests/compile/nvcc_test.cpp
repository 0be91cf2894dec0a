#include "server/compile/nvcc/nvcc_compiler.h"
#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

class WithNvcc : public testing::Test {
  void SetUp() override {
    if (!nvcc_version().ok()) GTEST_SKIP() << "no nvcc";
  }
};

TEST_F(WithNvcc, AnEntryThatTheProgramNeverLaunchesGetsItsConstantsHintsAndOptions) {
  const auto image =
      must(build({.code = R"(
      #include "lib/a.h"
      static_assert(__cplusplus == 201703 && _PAIR == 2);
      namespace {
      template <int N> __global__ void k(float* __restrict__ to, const float* __restrict__ from) {
        GANTRY_ASSUME(to);
        GANTRY_ASSUME(from);
        for (int i = 0; i < N; ++i) to[i] = sinf(from[i]) + K + kTable[threadIdx.x];
      }
      }
      int main() { k<1><<<1, 1>>>(nullptr, nullptr); })",
                  .params = {"ptr to", "ptr from", "const i32 TILE"},
                  .values = {16, 16, 4},
                  .entry = "k<TILE>",
                  .options = {"-DK=2", "-D_PAIR=(1, 2)", "-std=c++17", "-use_fast_math", "-arch=sm_90a",
                              "-maxrregcount=32", "-lineinfo", "-ftz=true", "-extra-device-vectorization"},
                  .headers = {{"lib/a.h", "__device__ const float kTable[] = {1, 2};"}},
                  .compiler = v1::COMPILER_NVCC}));
  EXPECT_THAT(image.code(), testing::StartsWith("\177ELF"));
  EXPECT_THAT(image.symbol(), testing::HasSubstr("1kILi4EE"));
  EXPECT_THAT(
      image.ptx(),
      testing::AllOf(testing::HasSubstr("st.global.v4"), testing::HasSubstr("sin.approx"),
                     testing::HasSubstr(".target sm_90a"), testing::Not(testing::HasSubstr("gantry_entry"))));
  EXPECT_FALSE(image.waits());
}

TEST_F(WithNvcc, AKernelThatWaitsLosesRestrict) {
  const auto image =
      must(build({.code = R"(extern "C" __global__ void k(int* __restrict__ x, const int* __restrict__ y) {
                                              cudaGridDependencySynchronize();
                                              *x = *y;
                                            })",
                  .params = {"ptr x", "ptr y"},
                  .compiler = v1::COMPILER_NVCC}));
  EXPECT_TRUE(image.waits());
  EXPECT_THAT(image.ptx(), testing::Not(testing::HasSubstr("ld.global.nc")));
}

TEST_F(WithNvcc, MistakesAreNamedAsUnderNvrtc) {
  const std::pair<const char*, const char*> cases[] = {
      {"\n__global__ void k(int*) { oops; }", "mine.cu:2: error: identifier \"oops\""},
      {"__global__ void k(float) {}", "params declares 'ptr x'"},
      {"__global__ void other(int*) {}", "entry 'k' does not name"},
      {"__device__ void k(int*) {}", "__global__ function"},
      {"__constant__ int set_by_main; __global__ void k(int* x) { *x = set_by_main; }",
       "'set_by_main' is a mutable __constant__"}};
  for (const auto& [code, message] : cases)
    EXPECT_THAT(build({.code = code, .params = {"ptr x"}, .compiler = v1::COMPILER_NVCC}),
                IsRefused(message));
}

TEST_F(WithNvcc, ItsVersionHasItsReleaseAndTheHostCompilersAndNoPath) {
  EXPECT_THAT(must(nvcc_version()), testing::MatchesRegex("nvcc release [0-9.]+, V[0-9.]+; c\\+\\+ [^/]+"));
}

}  // namespace
}  // namespace gantry::compile

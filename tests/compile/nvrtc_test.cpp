#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

using testing::HasSubstr;
using testing::Not;
using Nvrtc = NeedsToolkit;

TEST_F(Nvrtc, OverridingAHintChangesThePtx) {
  Source source{.code = R"(
      __global__ void k(float* __restrict__ to, const float* const __restrict__ from, int n) {
        GANTRY_ASSUME(to);
        GANTRY_ASSUME(from);
        GANTRY_ASSUME(n);
        for (int i = 0; i < 4; ++i) to[n + i] = from[n + i];
      })",
                .params = {"ptr to", "ptr from", "i32 n"},
                .values = {16, 16, 4}};
  const std::string ptx = must(build(source)).ptx();
  EXPECT_THAT(ptx, testing::ContainsRegex(R"(ld\.global(\.nc)?\.v4)"));
  EXPECT_THAT(ptx, Not(HasSubstr("gantry")));
  source.values = {16, 1, 4};
  EXPECT_THAT(must(build(source)).ptx(), Not(testing::ContainsRegex(R"(ld\.global(\.nc)?\.v4)")));
  source.values = {16, 16, 1};
  EXPECT_THAT(must(build(source)).ptx(), Not(HasSubstr(".v4")));
}

TEST_F(Nvrtc, GivesACubinAndTheEntrysSymbol) {
  const auto image = must(build({.code = "namespace ns { template <int N> __global__ void k() {} }",
                                 .params = {"const i32 N"},
                                 .values = {7},
                                 .entry = "ns::k<N>"}));
  EXPECT_THAT(image.code(), testing::StartsWith("\177ELF"));
  EXPECT_EQ(image.symbol(), "_ZN2ns1kILi7EEEvv");
}

constexpr const char* kWaiting = R"(
    __device__ __noinline__ void inner() { cudaGridDependencySynchronize(); }
    __device__ __noinline__ float2 outer(float* x) { inner(); return {x[1], x[2]}; }
    __device__ void idle() {}
    __device__ void (*const table[])() = {idle, inner};
    #define KERNEL(name, first) __global__ void name(float* __restrict__ x, const float* __restrict y) { first; *x = *y; }
    KERNEL(direct, cudaGridDependencySynchronize())
    KERNEL(nested, x[3] = outer(x).y)
    KERNEL(indirect, table[threadIdx.x]())
    KERNEL(signals, cudaTriggerProgrammaticLaunchCompletion(); asm volatile("// griddepcontrol.wait;")))";

TEST_F(Nvrtc, AKernelWaitsOnlyIfItOrItsCalleesDo) {
  for (const std::string entry : {"direct", "nested", "indirect", "signals"}) {
    const auto image = must(
        build({.code = kWaiting, .params = {"ptr x", "ptr y"}, .entry = entry, .options = {"-lineinfo"}}));
    EXPECT_EQ(image.waits(), entry != "signals") << entry;
  }
}

TEST_F(Nvrtc, WaitingDoesNothingBeforeHopper) {
  const auto image =
      must(build({.code = kWaiting, .params = {"ptr x", "ptr y"}, .entry = "direct"}, "sm_80"));
  EXPECT_FALSE(image.waits());
}

TEST_F(Nvrtc, AKernelThatWaitsLosesRestrictUnlessItOptsOut) {
  const auto keeps_restrict = [](const Source& source) {
    return must(build(source)).ptx().find("ld.global.nc") != std::string::npos;
  };
  Source source{.code = R"(
      __global__ void waiter() { WAIT; }
      __global__ void k(int* __restrict__ x, const int* __restrict__ y, const int* __restrict z) { FIRST; *x = *y + *z; })",
                .params = {"ptr x", "ptr y", "ptr z"},
                .options = {"-DWAIT=cudaGridDependencySynchronize()", "-DFIRST=WAIT"}};
  EXPECT_FALSE(keeps_restrict(source));
  source.keep_restrict = true;
  EXPECT_THAT(must(build(source)).source(), Not(HasSubstr("#define __restrict")));
  source.keep_restrict = false;
  source.code += "// cudaGridDependencySynchronize";
  source.options.back() = "-DFIRST=";
  EXPECT_TRUE(keeps_restrict(source));
}

TEST_F(Nvrtc, AnInsertedWaitComesBeforeEveryLoadInSourceAndInOldPtx) {
  Source source{.code = R"(
      __global__ void other(int* x) { *x = 0; }
      __global__ void __launch_bounds__(64) k(int* __restrict__ x, const int* __restrict__ y) { *x = *y + __ldg(y + 1); })",
                .params = {"ptr x", "ptr y"},
                .options = {"-maxrregcount=32", "-fmad=false", "-lineinfo"},
                .insert_wait = true};
  const auto old = must(build(source, "sm_80"));
  EXPECT_FALSE(old.waits());
  ASSERT_THAT(old.ptx(), HasSubstr("ld.global.nc"));
  const Source module{.code = old.ptx(), .params = source.params, .insert_wait = true};
  for (const protocol::Image& image : {must(build(source)), must(build(module))}) {
    EXPECT_TRUE(image.waits());
    const std::string body = image.ptx().substr(image.ptx().find(".entry " + image.symbol()));
    EXPECT_LT(body.find("griddepcontrol.wait"), body.find("ld."));
    EXPECT_THAT(body, HasSubstr("griddepcontrol.launch_dependents"));
    EXPECT_THAT(body, Not(HasSubstr(".nc")));
    EXPECT_EQ(image.ptx().find("griddepcontrol.wait"), image.ptx().rfind("griddepcontrol.wait"));
  }
  const Source machine_code{.code = must(build(source)).code(), .params = source.params, .insert_wait = true};
  EXPECT_THAT(build(machine_code), IsRefused("needs CUDA C++ or PTX"));
}

TEST_F(Nvrtc, CommonNamesNeedNoInclude) {
  EXPECT_OK(build({R"(
      constexpr int twice(int n) { return 2 * n; }
      __global__ void k(float* x, uint n, uint32_t m, size_t size) {
        assert(n < INT_MAX);
        printf("%d", twice(m));
        *x = fmax(*x, 0) + sqrt(n) + std::exp(*x) + pow(*x, 2.0) + (*x == NAN ? -INFINITY : M_PI);
        static_assert(sizeof(std::exp(1.f)) == 4 && sizeof(pow(1.f, 2.f)) == 4 && INFINITY > 1e38);
      })",
                   {"ptr x", "u32 n", "u32 m", "u64 size"}}));
}

TEST_F(Nvrtc, SourceMayDefineThoseNamesItself) {
  EXPECT_OK(build({R"(
      #include <stdint.h>
      typedef unsigned int uint;
      typedef unsigned long uint64_t;
      using int64_t = long;
      typedef char int8_t;
      #define M_PI 3.14f
      #define INFINITY __int_as_float(0x7f800000)
      __global__ void k(uint64_t, int64_t) {})",
                   {"u64 a", "i64 b"}}));
}

TEST_F(Nvrtc, StandardHeadersGiveTheirNames) {
  std::string code;
  for (const char* header :
       {"algorithm", "array",    "cassert",  "cfloat",        "climits",    "cmath",       "cstddef",
        "cstdint",   "cstdio",   "cstdlib",  "cstring",       "limits",     "type_traits", "utility",
        "assert.h",  "float.h",  "limits.h", "math.h",        "stddef.h",   "stdint.h",    "stdio.h",
        "stdlib.h",  "string.h", "bit",      "concepts",      "functional", "numeric",     "optional",
        "span",      "tuple",    "cuda.h",   "cuda_runtime.h"}) {
    code += fmt::format("#include <{}>\n", header);
  }
  EXPECT_OK(build({code + R"(
      static_assert(std::is_same_v<std::uint64_t, uint64_t> && FLT_MAX == std::numeric_limits<float>::max());
      static_assert(DBL_EPSILON == std::numeric_limits<double>::epsilon() && INT32_MAX == INT_MAX);
      __global__ void k(float* x, std::size_t n) {
        std::array<float, 2> both{std::min(x[0], 1.f), std::clamp(x[1], 0.f, std::sqrt(x[2]))};
        std::swap(both[0], both[1]);
        auto [first, second] = std::make_pair(std::move(both[0]), std::abs(x[3]) + std::isnan(x[4]));
        std::memcpy(x, &first, sizeof second);
        using namespace std;
        x[1] = max(x[1], sqrt(x[2])) + abs(x[3]) + exp(2) + isnan(x[4]) + pow(x[5], 2) + min(uint32_t(n), 2u) + INFINITY;
      })",
                   {"ptr x", "u64 n"}}));
}

TEST_F(Nvrtc, ToolkitHeadersCompile) {
  EXPECT_OK(build({R"(
      #include <cooperative_groups.h>
      #include <cuda_bf16.h>
      #include <cuda_fp16.h>
      #include <cuda_pipeline.h>
      #include <mma.h>
      #include <cub/block/block_reduce.cuh>
      __global__ void k(half* x, float* y) {
        nvcuda::wmma::fragment<nvcuda::wmma::matrix_a, 16, 16, 16, half, nvcuda::wmma::row_major> a;
        nvcuda::wmma::load_matrix_sync(a, x, 16);
        cooperative_groups::this_grid().sync();
        *y = cub::BlockReduce<float, 64>().Sum(float(a.x[0]));
      })",
                   {"ptr x", "ptr y"}}));
}

TEST_F(Nvrtc, HostCodeIsCalledThat) {
  for (const char* host :
       {"int main() { k<<<1, 1>>>(); }", "__host__ void run() {}", "int calls;", "#include <iostream>"}) {
    EXPECT_THAT(build({fmt::format("__global__ void k() {{}}\n{}", host)}),
                testing::AllOf(IsRefused("mine.cu:2: error: "), IsRefused("host code"), IsRefused("nvcc")))
        << host;
  }
}

TEST_F(Nvrtc, AMissingHeaderNamesBothCures) {
  EXPECT_THAT(build({"#include <omp.h>"}),
              testing::AllOf(IsRefused("omp.h"), IsRefused("`headers`"), IsRefused("nvcc")));
}

TEST_F(Nvrtc, OptionsReachTheCompiler) {
  const Source source{
      .code = "static_assert(__cplusplus == 201703);\n__global__ void k(float* x) { *x = sinf(*x) + K; }",
      .params = {"ptr x"},
      .options = {"-DK=2", "-std=c++17", "--use_fast_math", "-arch=sm_90a", "-maxrregcount=32"}};
  EXPECT_THAT(must(build(source)).ptx(),
              testing::AllOf(HasSubstr("sin.approx"), HasSubstr(".target sm_90a")));
  EXPECT_THAT(build(source, "sm_80"), IsRefused("does not fit the device"));
  EXPECT_THAT(build(source, "gpu"), IsRefused("target 'gpu'"));
}

TEST_F(Nvrtc, AnAssemblerErrorIsPlainText) {
  EXPECT_THAT(build({R"(__global__ void k() { asm("bogus;"); })"}),
              testing::AllOf(IsRefused("bogus"), Not(IsRefused(std::string(1, '\0')))));
}

}  // namespace
}  // namespace gantry::compile

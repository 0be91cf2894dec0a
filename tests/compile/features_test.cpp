// What a kernel is told when it needs something that Gantry lacks, or another standard.
#include "tests/compile/backends.h"

namespace gantry::compile {
namespace {

using testing::AllOf;
using testing::Not;
using Features = OnEachBackend;
INSTANTIATE_TEST_SUITE_P(Backends, Features, each_backend(), target_name);

TEST_P(Features, TexturesAndSurfacesAreRefusedWithTheCure) {
  for (const char* code :
       {"__global__ void k(float* x, cudaTextureObject_t t) { *x = tex2D<float>(t, 1, 2); }",
        "__global__ void k(float* x, cudaSurfaceObject_t s) { surf1Dwrite(*x, s, 0); }",
        "texture<float, 1> old;\n__global__ void k(float* x, unsigned long) { *x = tex1Dfetch(old, 0); }"}) {
    EXPECT_THAT(build({code, {"ptr x", "u64 t"}}), AllOf(IsRefused("no textures"), IsRefused("as a buffer")))
        << code;
  }
}

TEST_P(Features, ATextureOfAnotherKernelDoesNotCountInSourceOrInPtx) {
  if (on_host()) GTEST_SKIP() << "the host device declares no texture functions";
  Source source{R"(__global__ void other(float* x, cudaTextureObject_t t) { *x = tex1D<float>(t, 1); }
                   __global__ void k(float* x) { *x = 1; })",
                {"ptr x"}};
  source.code = must(build(source)).ptx();
  EXPECT_OK(build(source));
  source.entry = "other";
  EXPECT_THAT(build(source), IsRefused("no textures"));
}

TEST_P(Features, ALaunchFromTheDeviceIsRefusedWithoutAdviceOnLinking) {
  EXPECT_THAT(
      build({"__global__ void child() {}\n__global__ void k() { child<<<1, 1>>>(); }"}),
      AllOf(IsRefused("mine.cu:2:"), IsRefused("dynamic parallelism"), Not(IsRefused("separate comp"))));
}

TEST_P(Features, ACallOfTheRuntimeFromTheDeviceIsRefused) {
  if (GetParam() != "nvcc") GTEST_SKIP() << "only nvcc declares the runtime";
  EXPECT_THAT(build({"__global__ void k(void** x) { cudaFree(x); }", {"ptr x"}}),
              IsRefused("call the CUDA runtime"));
}

TEST_P(Features, AFileThatOnlyCxx20BreaksIsToldTheOptionThatCuresIt) {
  Source source{"__global__ void k(int* x) { const int constinit = 1; *x = constinit; }", {"ptr x"}};
  EXPECT_THAT(build(source),
              AllOf(IsRefused("mine.cu:1:"), IsRefused("only as C++20"), IsRefused("-std=c++17")));
  for (const char* option : {"-std=c++17", "--std=c++11"}) {
    source.options = {option};
    EXPECT_OK(build(source));
  }
  EXPECT_THAT(build({"__global__ void k(int* x) { *x = constinit; }", {"ptr x"}}),
              AllOf(IsRefused("mine.cu:1:"), Not(IsRefused("C++20"))));
}

}  // namespace
}  // namespace gantry::compile

// Source as people write it for nvcc, run through a daemon with no edit.
#include <array>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

using ::testing::HasSubstr;

GANTRY_CACHE_SUITE(Unchanged);

TEST_P(Unchanged, LongIsInt64AndNamesMayHaveAccentsAndExplainNamesTheCompiler) {
  restart();
  Client client = connect();
  const Kernel kernel = must(client.kernel({.code = R"(
      #include <cstdint>
      __device__ int64_t sum(const int64_t* größen) { return größen[0] + größen[1]; }
      __global__ void total(long* v) { v[2] = sum(v); })",
                                            .entry = "total",
                                            .params = {"ptr<i64> v"}}));
  const auto v = must(client.buffer<std::int64_t>(3));
  ASSERT_OK(client.write(v, std::vector<std::int64_t>{5'000'000'000, 7, 0}));
  launch(client, kernel, v);
  EXPECT_EQ(contents(client, v).at(2), 5'000'000'007);
  const v1::Explanation explanation = must(detail::explain_kernel(options(), "total"));
  ASSERT_EQ(explanation.compilers_size(), 1);
  EXPECT_EQ(explanation.compilers(0).compiler(), on_gpu() ? "nvcc" : "g++");
  EXPECT_THAT(explanation.compilers(0).reason(), HasSubstr(on_gpu() ? "NVRTC refuses line 3" : "CPU"));
}

TEST_P(Unchanged, EachOverloadRunsForItsOwnDeclaration) {
  restart();
  Client client = connect();
  const std::string code = R"(__global__ void bump(int* v) { *v += 1; }
                              __global__ void bump(int* v, int by) { *v += by; }
                              __global__ void bump(int* v, float by) { *v *= by; })";
  const auto v = must(client.buffer<int>(1));
  launch(client, must(client.kernel({.code = code, .entry = "bump", .params = {"ptr v"}})), v);
  launch(client, must(client.kernel({.code = code, .entry = "bump", .params = {"ptr v", "i32 by"}})), v, 6);
  launch(client, must(client.kernel({.code = code, .entry = "bump", .params = {"ptr v", "f32 by"}})), v, 3.f);
  EXPECT_EQ(contents(client, v), std::vector{21});
}

TEST_P(Unchanged, AStructWithACopyConstructorArrivesAsItsBytes) {
  restart();
  Client client = connect();
  const Kernel kernel = must(client.kernel({.code = R"(
      struct Extent {
        int rows, columns;
        __host__ __device__ Extent(const Extent& other) : rows(other.rows), columns(other.columns) {}
      };
      __global__ void cells(Extent extent, int* out) { *out = 10 * extent.rows + extent.columns; })",
                                            .entry = "cells",
                                            .params = {"bytes8 extent", "ptr<i32> out"}}));
  const auto out = must(client.buffer<int>(1));
  launch(client, kernel, Struct(std::array{4, 2}), out);
  EXPECT_EQ(contents(client, out), std::vector{42});
}

TEST_P(Unchanged, AKernelGetsTheHeapAndTheStackThatTheDaemonIsGiven) {
  restart({"--device-heap-bytes=128MiB", "--device-stack-bytes=16KiB"});
  Client client = connect();
  // The recursion needs about 6 KiB of stack, which the driver cannot foresee.
  const Kernel kernel = must(client.kernel({.code = R"(
      __device__ __noinline__ int depth(int n) {
        volatile int frame[64];
        frame[n] = 1;
        return n == 0 ? 0 : depth(n - 1) + frame[n];
      }
      __global__ void borrow(int* got, int n) {
        volatile char* room = static_cast<char*>(malloc(64 << 20));
        if (room != nullptr) room[n] = 1;
        got[0] = room != nullptr;
        free(const_cast<char*>(room));
        got[1] = depth(n);
      })",
                                            .entry = "borrow",
                                            .params = {"ptr got", "i32 n"}}));
  const auto got = must(client.buffer<int>(2));
  launch(client, kernel, got, 20);
  EXPECT_EQ(contents(client, got), (std::vector{1, 20}));
}

TEST_P(Unchanged, ATreeAsLargeAsAMatrixLibraryIsTakenAndOnePastTheLimitsIsRefusedUncompiled) {
  restart();
  Client client = connect();
  KernelSpec spec{.code = "#include <lib/h0.h>\n__global__ void k(int* out) { *out = kSum0; }",
                  .entry = "k",
                  .params = {"ptr out"}};
  const std::string filler = "/*" + std::string(32 << 10, ' ') + "*/\n";
  for (int i = 0; i < 800; ++i) {
    spec.headers[fmt::format("lib/h{}.h", i)] =
        filler + (i < 400 - 1 ? fmt::format("#include <lib/h{1}.h>\n#include \"h{2}.h\"\n"
                                            "constexpr int kSum{0} = 1 + kSum{1} + kSum{2};",
                                            i, 2 * i + 1, 2 * i + 2)
                              : fmt::format("constexpr int kSum{} = 1;", i));
  }
  const auto out = must(client.buffer<int>(1));
  launch(client, must(client.kernel(spec)), out);
  EXPECT_EQ(contents(client, out), std::vector{799});

  spec.headers["large.h"] = std::string(24 << 20, ' ');
  EXPECT_THAT(client.kernel(spec), FailsWith(Code::kResourceExhausted, "--max-source-bytes"));
  spec.headers.clear();
  for (int i = 0; i <= 16384; ++i) spec.headers[std::to_string(i)] = "";
  EXPECT_THAT(client.kernel(spec), FailsWith(Code::kResourceExhausted, "16384"));
  EXPECT_EQ(status().compiles(), 1);
}

}  // namespace
}  // namespace gantry::testing

// Which compiler takes a kernel that names none.
#include <cstdlib>

#include "common/files.h"
#include "server/compile/nvcc/nvcc_compiler.h"
#include "server/compile/tools/tools.h"
#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Puts a script in nvcc's place, which notes that it ran and then runs nvcc.
class Choice : public testing::Test {
 protected:
  void SetUp() override {
    const auto nvcc = Assembler::named("nvcc");
    if (!has_toolkit() || !nvcc || !has_nvcc()) GTEST_SKIP() << "no CUDA toolkit, or no nvcc";
    const auto script = home_.path() / "bin/nvcc";
    std::filesystem::create_directory(script.parent_path());
    ASSERT_OK(write_file(script, fmt::format("#!/bin/sh\ntouch '{}/ran'\nexec '{}' \"$@\"\n",
                                             home_.path().string(), nvcc->program.string())));
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    setenv("CUDA_HOME", home_.path().c_str(), 1);
  }
  void TearDown() override {
    setenv("PATH", path_.c_str(), 1);
    old_home_.empty() ? unsetenv("CUDA_HOME") : setenv("CUDA_HOME", old_home_.c_str(), 1);
  }

  static Result<protocol::Image> build(Source source) {
    source.compiler = v1::COMPILER_UNSPECIFIED;
    return compile::build(source);
  }
  // Whether nvcc has run since the last call.
  bool nvcc_ran() const { return std::filesystem::remove(home_.path() / "ran"); }

 private:
  static std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  }

  TemporaryFolder home_ = must(TemporaryFolder::create());
  std::string old_home_ = variable("CUDA_HOME");
  std::string path_ = variable("PATH");
};

TEST_F(Choice, WhatNvrtcTakesKeepsItsCompilerAndItsMeaning) {
  const auto image =
      must(build({"static_assert(gantry_detail::is_same<int64_t, long long>);\n"
                  "__device__ float lerp(float a, float, float) { return a; }\n"
                  "__global__ void k(float* x) { *x = lerp(*x, 1.f, 2.f); }",
                  {"ptr x"}}));
  EXPECT_EQ(image.choice().compiler(), "NVRTC");
  EXPECT_FALSE(nvcc_ran());
}

TEST_F(Choice, WhatNvrtcCannotTakeGoesToNvccWithTheReason) {
  const std::pair<const char*, const char*> cases[] = {
      {"__global__ void k(long*) {}\nvoid start(long* x, cudaStream_t s) { k<<<1, 1, 0, s>>>(x); }",
       "line 2 is host code"},
      {"#include <vector>\n__global__ void k(long*) {}", "line 1 is host code"},
      {"#include <sys/types.h>\n__global__ void k(long*) {}", "cannot open source file \"sys/types.h\""},
      {"#include <cstdint>\n__device__ void f(int64_t*) {}\n__global__ void k(long* x) { f(x); }",
       "NVRTC refuses line 3: argument of type \"long *\""},
      {"__global__ void k(long* x) { const int höhe = 4; *x = höhe; }", "unrecognized token"},
      {"__global__ void k(long* x) { *x = RAND_MAX; }", "\"RAND_MAX\" is undefined"},
      {"__host__ __device__ inline void die() { abort(); }\n__global__ void k(long*) {}",
       "\"abort\" is undefined"},
      {"#ifndef __linux__\ntexture<float, 1> old;\n#endif\n__global__ void k(long*) {}", "refuses line 2"},
      {"#ifdef __NVCC__\n#ifndef __CUDACC_RTC__\n__global__ void k(long*) {}\n#endif\n#endif",
       "the declaration"}};
  for (const auto& [code, reason] : cases) {
    const auto image = must(build({code, {"ptr x"}}));
    EXPECT_EQ(image.choice().compiler(), "nvcc") << code;
    EXPECT_THAT(image.choice().reason(), HasSubstr(reason));
    EXPECT_TRUE(nvcc_ran());
    EXPECT_EQ(
        compile::build({.code = code, .params = {"ptr x"}, .compiler = v1::COMPILER_NVRTC}).status().code(),
        Code::kInvalidArgument);
    EXPECT_FALSE(nvcc_ran());
  }
}

TEST_F(Choice, ALauncherIsHostCodeEvenPastTheMostErrorsThatNvrtcReports) {
  std::string code;
  for (int i = 0; i < 150; ++i) code += fmt::format("constexpr int unmarked{}() {{ return 1; }}\n", i);
  const auto image = must(build({code + "__global__ void k() {}\nvoid start() { k<<<1, 1>>>(); }"}));
  EXPECT_THAT(image.choice().reason(), HasSubstr("line 152 is host code"));
}

TEST_F(Choice, APlainMistakeIsReportedWithoutNvcc) {
  const std::pair<const char*, const char*> cases[] = {
      {"__global__ void k(int* x) { x[treadIdx.x] = 1; }", "mine.cu:1: error: identifier \"treadIdx\""},
      {"__global__ void k(int* x) { *x = 1 }", "mine.cu:1: error: expected a \";\""},
      {"__global__ void k(int* x) {", "ends in the middle"},
      {"__global__ void k(float) {}", "params declares 'ptr x'"},
      {"__global__ void other(int*) {}", "entry 'k' does not name"},
      {"__device__ int n;\n__global__ void k(int*) { ++n; }", "'n' is a mutable"},
      {"__global__ void c() {}\n__global__ void k(int*) { c<<<1, 1>>>(); }", "dynamic parallelism"}};
  for (const auto& [code, message] : cases) {
    EXPECT_THAT(build({code, {"ptr x"}}), AllOf(IsRefused(message), Not(IsRefused("nvcc"))));
    EXPECT_FALSE(nvcc_ran()) << code;
  }
}

TEST_F(Choice, AMistakeThatBothCompilersSeeIsReportedOnce) {
  // nvcc would also miss uint32_t, which NVRTC's prelude has.
  const std::string message =
      build({"__device__ void f(uint32_t) {}\n__global__ void k(int* x) { *x = TILE; }", {"ptr x"}})
          .status()
          .message();
  EXPECT_THAT(message, AllOf(testing::StartsWith("mine.cu:2: error: identifier \"TILE\""),
                             Not(HasSubstr("uint32_t"))));
  EXPECT_EQ(message.find("error"), message.rfind("error"));
}

TEST_F(Choice, AMistakeBesideHostCodeIsNotBlamedOnTheHostCode) {
  EXPECT_THAT(build({"int main() {}\n__global__ void k(int* x) { *x = oops; }", {"ptr x"}}),
              AllOf(IsRefused("mine.cu:2: error: identifier \"oops\""), Not(IsRefused("host code"))));
}

TEST_F(Choice, ALerpOfTheFilesOwnIsBlamedOnCxx20) {
  Source source{R"(__device__ float lerp(float a, float b, float t) { return a + t * (b - a); }
                   __global__ void k(float* x) { *x = lerp(x[0], x[1], x[2]); }
                   int main() {})",
                {"ptr x"}};
  EXPECT_THAT(build(source), AllOf(IsRefused("lerp"), IsRefused("only as C++20"), IsRefused("-std=c++17")));
  source.options = {"-std=c++17"};
  EXPECT_OK(build(source));
}

TEST_F(Choice, AHeaderBesideAProgramMayShareTheNameOfASystemHeaderAndLambdasMayBeExtended) {
  EXPECT_OK(build({.code = R"(
      #include "math.h"
      __global__ void k(float* x) { *x = twice(sqrtf(*x)); }
      int main() { [[maybe_unused]] auto f = [] __device__() {}; })",
                   .params = {"ptr x"},
                   .options = {"--extended-lambda"},
                   .headers = {{"math.h",
                                "#pragma once\n#include <math.h>\n"
                                "__device__ float twice(float x) { return 2 * x; }"}}}));
}

TEST_F(Choice, AReasonFromAnEarlierVariantSparesNvrtc) {
  auto request = request_for({.code = "__global__ void k() {}", .compiler = v1::COMPILER_UNSPECIFIED});
  request.set_nvcc_reason("it was so before");
  const auto image = must(compile(request, must(TemporaryFolder::create()).path()));
  EXPECT_EQ(image.choice().compiler(), "nvcc");
  EXPECT_EQ(image.choice().reason(), "it was so before");
}

TEST_F(Choice, WithoutAUsableNvccTheMessageSaysHowToGetOne) {
  setenv("PATH", "/nonexistent", 1);
  EXPECT_THAT(
      build({"__global__ void k() {}\nint main() {}"}),
      AllOf(IsRefused("mine.cu:2: error: this is host code"), IsRefused("nvcc in PATH or CUDA_HOME")));
}

}  // namespace
}  // namespace gantry::compile

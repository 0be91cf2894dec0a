#include <cstdlib>

#include "server/compile/host/host_compiler.h"
#include "tests/host/harness.h"
#include "tests/support/status_matchers.h"

namespace gantry::host_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string refusal(const Source& source) {
  const Status status = compile(source).status();
  EXPECT_EQ(status.code(), Code::kInvalidArgument) << status.to_string();
  return status.message();
}

TEST(HostCompiler, ErrorsNameTheUsersFilesAndLines) {
  EXPECT_THAT(refusal({.code = "#include \"lib/a.h\"\n\n__global__ void k(int* out) { *out = misspelt; }",
                       .headers = {{"lib/a.h", "\nunknown_type x;"}}}),
              AllOf(HasSubstr("\nlib/a.h:2:"), HasSubstr("test.cu:3:"), HasSubstr("'misspelt'"),
                    Not(HasSubstr("gantry-"))));
}

TEST(HostCompiler, RefusesInlinePtxInEitherSpelling) {
  EXPECT_THAT(refusal({R"(__global__ void k(int* out) {
                            asm volatile("ld.global.u32 %0, [%1];" : "=r"(out[1]) : "l"(out)); })"}),
              AllOf(HasSubstr("test.cu:2:"), HasSubstr("inline PTX needs the cuda device")));
  EXPECT_THAT(refusal({R"(__global__ void k(int*) { __asm__("membar.gl;"); })"}),
              HasSubstr("inline PTX needs the cuda device"));
}

TEST(HostCompiler, RefusesGpuOnlyHeadersAndClustersByName) {
  EXPECT_THAT(
      refusal({"#include <cooperative_groups.h>\n#include <mma.h>\n"
               "__global__ void __cluster_dims__(2, 1, 1) k(int*) {}"}),
      AllOf(HasSubstr("cooperative_groups.h needs the cuda device"), HasSubstr("mma.h needs the cuda device"),
            HasSubstr("__cluster_dims__ needs the cuda device")));
  EXPECT_THAT(refusal({"#include <cuda/std/absent>"}),
              AllOf(HasSubstr("cuda/std/absent"), HasSubstr("needs the cuda device")));
}

TEST(HostCompiler, RefusesMutableVariablesByName) {
  EXPECT_THAT(refusal({"namespace ns { __device__ int last; }\n__global__ void k(int*) { ns::last = 1; }"}),
              AllOf(HasSubstr("'ns::last'"), HasSubstr("buffer")));
  EXPECT_THAT(
      refusal({"__device__ __managed__ int scale = 2;\n__global__ void k(int* out) { *out = scale; }"}),
      HasSubstr("'scale'"));
  EXPECT_THAT(refusal({"__global__ void k(int* out) { static int calls = 1; *out = ++calls; }"}),
              HasSubstr("::calls'"));
  EXPECT_THAT(refusal({"__constant__ int table[4];\n__global__ void k(int* out) { *out = table[*out]; }"}),
              HasSubstr("'table'"));
}

TEST(HostCompiler, RefusesAnEntryThatIsNotGlobal) {
  EXPECT_THAT(
      refusal({"__device__ void k(int* out) { *out = 1; }\n__global__ void other(int* out) { k(out); }"}),
      HasSubstr("'k' is not a __global__"));
}

TEST(HostCompiler, RefusesMoreStaticSharedMemoryThanAGpuAllows) {
  EXPECT_THAT(refusal({"__global__ void k(int* out) { __shared__ int all[12289]; *out = all[*out]; }"}),
              HasSubstr("49156 bytes"));
}

TEST(HostCompiler, NamesAFunctionThatHasNoDefinition) {
  EXPECT_THAT(refusal({"__device__ int absent();\n__global__ void k(int* out) { *out = absent(); }"}),
              HasSubstr("absent()"));
}

TEST(HostCompiler, ItsVersionNamesTheCompilerAndNoPath) {
  EXPECT_THAT(must(compile::host_compiler_version()), AllOf(HasSubstr("c++"), Not(HasSubstr("/"))));
}

TEST(HostCompiler, SaysWhenThereIsNoCompiler) {
  const char* path = std::getenv("PATH");
  ASSERT_NE(path, nullptr);
  const std::string saved = path;
  setenv("PATH", must(TemporaryFolder::create()).path().c_str(), 1);
  EXPECT_THAT(compile({"__global__ void k(int*) {}"}), FailsWith(Code::kFailedPrecondition, "needs g++"));
  EXPECT_THAT(compile::host_compiler_version(), FailsWith(Code::kFailedPrecondition, "needs g++"));
  setenv("PATH", saved.c_str(), 1);
}

}  // namespace
}  // namespace gantry::host_test

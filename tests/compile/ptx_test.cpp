// What the compilers find in a kernel's PTX and change in it, whichever way the kernel comes.
#include "server/compile/nvcc/nvcc_compiler.h"
#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The parameter is "nvrtc", "nvcc", or "ptx" for a module.
class AnyOrigin : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!has_toolkit() || (GetParam() != "nvrtc" && !nvcc_version().ok())) GTEST_SKIP() << "no CUDA toolkit";
  }

  static protocol::Image make(Source source) {
    source.params = {"ptr x", "ptr y"};
    source.compiler = GetParam() == "nvcc" ? v1::COMPILER_NVCC : v1::COMPILER_NVRTC;
    if (GetParam() == "ptx") {
      Source unedited = source;
      unedited.keep_restrict = true;
      unedited.insert_wait = false;
      source.code = must(build(unedited)).ptx();
      source.options.clear();
    }
    return must(build(source));
  }
};

INSTANTIATE_TEST_SUITE_P(, AnyOrigin, testing::Values("nvrtc", "nvcc", "ptx"), target_name);

// With a read-only load, ptxas 13.0 moves the load above the wait in this kernel.
std::string loading_with(std::string_view load, std::string_view wait = "griddepcontrol.wait") {
  return fmt::format(R"(
      __global__ void k(int* x, const int* y) {{
        __shared__ int carry[32];
        carry[threadIdx.x] = 0;
        __syncthreads();
        asm volatile("{};" ::: "memory");
        int value;
        asm volatile("{} %0, [%1];" : "=r"(value) : "l"(y));
        *x += value + carry[blockIdx.x];
      }})",
                     wait, load);
}

TEST_P(AnyOrigin, AReadOnlyLoadInAKernelThatWaitsGivesTheMachineCodeOfAnOrdinaryOne) {
  const protocol::Image ordinary = make({loading_with("ldu.global.s32")});
  EXPECT_THAT(ordinary.ptx(), HasSubstr("ld.global.s32 %r"));
  EXPECT_TRUE(ordinary.waits());
  EXPECT_TRUE(make({loading_with("ld.global.nc.s32")}).code() == ordinary.code());

  const protocol::Image kept = make({.code = loading_with("ld.global.nc.s32"), .keep_restrict = true});
  EXPECT_THAT(kept.ptx(), HasSubstr("ld.global.nc.s32"));
  EXPECT_TRUE(kept.waits());
  EXPECT_FALSE(kept.code() == ordinary.code());
}

TEST_P(AnyOrigin, LdgLosesItsReadOnlyLoadInCalleesTooButOnlyIfTheEntryWaits) {
  Source source{.code = R"(
      __device__ __noinline__ int far(const int* y) { return __ldg(y); }
      __device__ __forceinline__ int near(const int* y) { return __ldg(y + 1); }
      __global__ void k(int* x, const int* y) { cudaGridDependencySynchronize(); *x = far(y) + near(y); }
      __global__ void eager(int* x, const int* y) { printf("\"%d\\\n", *x = far(y)); })",
                .options = {"-lineinfo", "-arch=sm_90a"}};
  source.code.insert(0, "#include <cstdio>\n");
  EXPECT_THAT(make(source).ptx(), Not(HasSubstr(".nc")));
  source.entry = "eager";
  EXPECT_THAT(make(source).ptx(), HasSubstr("ld.global.nc"));
  source.insert_wait = true;
  const protocol::Image inserted = make(source);
  EXPECT_TRUE(inserted.waits());
  EXPECT_THAT(inserted.ptx(), Not(HasSubstr(".nc")));
}

TEST_P(AnyOrigin, AKernelReadsTheGridIdOnlyIfItOrItsCalleesDo) {
  Source source{.code = R"(
      __device__ __noinline__ int id() { int n; asm volatile("mov.u32 %0,%%gridid;" : "=r"(n)); return n; }
      __global__ void k(int* x, int* y) { *x = id(); }
      __global__ void other(int* x, int* y) { asm volatile("// %gridid"); *x = *y; })"};
  const protocol::Image reader = make(source);
  EXPECT_TRUE(reader.reads_grid_id());
  EXPECT_THAT(reader.warnings(), ElementsAre(HasSubstr("%gridid")));
  source.entry = "other";
  const protocol::Image other = make(source);
  EXPECT_FALSE(other.reads_grid_id());
  EXPECT_THAT(other.warnings(), IsEmpty());
}

using InlinePtx = NeedsToolkit;

TEST_F(InlinePtx, APragmaBeforeAnEntrysBodyDoesNotHideIt) {
  if (!nvcc_version().ok()) GTEST_SKIP() << "no ptxas";
  const protocol::Image image = must(build({.code = R"(.version 8.0
                                                       .target sm_90
                                                       .address_size 64
                                                       .visible .entry k(.param .u64 x) .pragma "nounroll"; {
                                                         .reg .u64 id, to;
                                                         griddepcontrol.wait;
                                                         mov.u64 id, %gridid;
                                                         ld.param.u64 to, [x];
                                                         st.u64 [to], id;
                                                       })",
                                            .params = {"ptr x"}}));
  EXPECT_TRUE(image.reads_grid_id());
  EXPECT_TRUE(image.waits());
}

TEST_F(InlinePtx, EverySpellingOfAReadOnlyLoadIsFound) {
  const auto code_of = [](std::string_view load, std::string_view wait = "griddepcontrol.wait") {
    return must(build({loading_with(load, wait), {"ptr x", "ptr y"}})).code();
  };
  const std::string ordinary = code_of("ldu.global.s32");
  for (const char* load :
       {"ld.nc.global.s32", "ld.global.s32.nc", "ld .global .nc .s32", "ld.global/**/.nc.s32",
        "here:ld.global.nc.s32", "here:ldu.global.s32", "ldu .global.s32", "ldu/**/.global.s32"}) {
    EXPECT_TRUE(code_of(load) == ordinary) << load;
  }
  EXPECT_TRUE(code_of("ld.global.nc.s32", "griddepcontrol .wait") == ordinary);
  EXPECT_TRUE(code_of("ld.global.nc.s32", "here:griddepcontrol.wait") == ordinary);
  EXPECT_THAT(
      must(build({loading_with("ld.global.L1::no_allocate.nc.L2::128B.s32"), {"ptr x", "ptr y"}})).ptx(),
      HasSubstr("ld.global.L1::no_allocate.L2::128B.s32"));
}

}  // namespace
}  // namespace gantry::compile

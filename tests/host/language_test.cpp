// The kernels of kernels/ check their own values, and report the line of the first that is wrong.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "tests/host/harness.h"
#include "tests/support/status_matchers.h"

namespace gantry::host_test {
namespace {

using testing::ElementsAre;

std::string text_of(std::string_view name) {
  return std::string(std::ranges::find(kernel_files(), name, &EmbeddedFile::name)->text);
}

class HostLanguage : public testing::Test, protected Harness {
 protected:
  void run(const Source& source, const device::Geometry& geometry, const std::vector<std::uint64_t>& params) {
    module_ = load(source);
    Queue queue(device());
    queue.launch(*module_, geometry, params);
    queue.finish();
  }

  void expect_checks_pass(const std::string& code, const device::Geometry& geometry, int threads) {
    run({.code = code, .headers = {{"check.cuh", text_of("check.cuh")}}}, geometry, {memory()});
    EXPECT_THAT(read<int>(2), ElementsAre(0, threads)) << "the failed line, and the threads that finished";
  }

  std::unique_ptr<device::Module> module_;
};

TEST_F(HostLanguage, BlocksShareMemoryAndMeetAtBarriers) {
  expect_checks_pass(text_of("blocks.cu"), {.grid = {2, 3, 2}, .block = {5, 4, 3}, .shared_bytes = 240}, 720);
  EXPECT_EQ(module_->facts().static_shared_bytes, 244);
  EXPECT_EQ(module_->facts().max_threads, 60);
}

TEST_F(HostLanguage, WarpsExchangeValuesUnderMasks) {
  expect_checks_pass(text_of("warps.cu"), {.grid = {3}, .block = {72}}, 216);
}

TEST_F(HostLanguage, MathBitsAndAtomicsNeedNoInclude) { expect_checks_pass(text_of("library.cu"), {}, 1); }

TEST_F(HostLanguage, StandardHeadersCanBeIncludedToo) {
  std::string code;
  for (const char* header : {"algorithm", "array", "cassert", "cfloat", "climits", "cmath", "cstddef",
                             "cstdint", "cstdio", "cstdlib", "cstring", "cuda_runtime.h", "limits", "math.h",
                             "math_constants.h", "stdlib.h", "type_traits", "utility"}) {
    code += fmt::format("#include <{}>\n", header);
  }
  expect_checks_pass(code + "using namespace std;\n#line 1\n" + text_of("library.cu"), {}, 1);
}

TEST_F(HostLanguage, EveryHalfAndBfloat16ConvertsAndRoundsToNearestEven) {
  expect_checks_pass(text_of("narrow.cu"), {.grid = {256}, .block = {256}}, 65536);
}

TEST_F(HostLanguage, TheLargestBlockUsesAllSharedMemory) {
  constexpr std::uint32_t kBytes = device::Limits().shared_bytes;
  run({R"(__global__ void k(int* out) {
            extern __shared__ unsigned char bytes[];
            for (int i = 0; i < 227; ++i) bytes[i * 1024 + threadIdx.x] = 1;
            __syncthreads();
            for (int i = 0; i < 227; ++i) atomicAdd(out, bytes[threadIdx.x * 227 + i]);
          })"},
      {.grid = {2}, .block = {1024}, .shared_bytes = kBytes}, {memory()});
  EXPECT_THAT(read<std::uint32_t>(1), ElementsAre(2 * kBytes));
}

TEST_F(HostLanguage, ATemplateTakesHalvesAndOveralignedStructsAndReportsOnlyItsOwnFacts) {
  run({.code = R"(#include <cuda_fp16.h>
         __global__ void __launch_bounds__(32) other(int* out) {
           __shared__ int unused[100];
           asm volatile("mov.u32 %0, %%laneid;" : "=r"(unused[threadIdx.x]));
         }
         namespace ns {
         template <typename T, int kWarps>
         __global__ void __launch_bounds__(kWarps * 32) k(T* out, half h, signed char c, const __grid_constant__ int4 v) {
           *out = float(h) + c + v.x * v.w;
         }
         })",
       .params = {"ptr out", "f16 h", "i8 c", "bytes16 v", "const i32 ONE"},
       .entry = "ns::k<float, ONE + 2>"},
      {}, {memory(), 0x3800, 0xfd, 10, 7ULL << 32});
  EXPECT_THAT(read<float>(1), ElementsAre(67.5F));
  EXPECT_EQ(module_->facts().max_threads, 96);
  EXPECT_EQ(module_->facts().static_shared_bytes, 0);
}

TEST_F(HostLanguage, AKernelThatDoesNothingKeepsItsBound) {
  run({.code = "__global__ void __launch_bounds__(64) k() {}", .params = {}}, {}, {});
  EXPECT_EQ(module_->facts().max_threads, 64);
}

TEST_F(HostLanguage, OptionsDefineMacrosThatThePreludeDoesNotSee) {
  run({.code = R"(__global__ void k(int* out) {
         assert(false);
         #ifndef GONE
         *out = TWICE(Value) + FLAG;
         #endif
       })",
       .options = {"-DValue=20", "-DTWICE(a)=2*a", "-DFLAG", "-DNDEBUG", "-DGONE", "-UGONE",
                   "--use_fast_math"}},
      {}, {memory()});
  EXPECT_THAT(read<int>(1), ElementsAre(41));
}

TEST_F(HostLanguage, PrintfHasReachedStandardOutputWhenTheLaunchEnds) {
  testing::internal::CaptureStdout();
  run({R"(__global__ void k(int*) { printf("%d;", threadIdx.x); })"}, {.block = {3}}, {0});
  ASSERT_EQ(write(STDOUT_FILENO, "end", 3), 3);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "0;1;2;end");
}

TEST_F(HostLanguage, FaultsEndTheProcessAndSayWhy) {
  module_ = load({.code = R"(
    __device__ int recurse(volatile char* above) {
      volatile char frame[10000];
      return recurse(frame) + *above;
    }
    __global__ void k(int how) {
      if (how == 0 && blockIdx.x == 1) __trap();
      assert(how != 1);
      if (how == 2 && threadIdx.x == 0) __syncwarp();
      __syncthreads();
      if (how == 3) printf("%d", recurse(nullptr));
    })",
                  .params = {"i32 how"}});
  const auto fault = [&](std::uint64_t how) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    Queue queue(device());
    queue.launch(*module_, {.grid = {2}, .block = {32}}, {how});
    queue.finish();
  };
  EXPECT_DEATH(fault(0), R"(block \(1, 0, 0\).*__trap)");
  EXPECT_DEATH(fault(1), "how != 1");
  EXPECT_DEATH(fault(2), "wait for each other");
  EXPECT_DEATH(fault(3), "");
  fault(4);
}

}  // namespace
}  // namespace gantry::host_test

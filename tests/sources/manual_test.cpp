// The manual's examples, taken from its pages, and CUDA's libraries as the manual promises them.
#include <sstream>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {

std::span<const EmbeddedFile> manual_pages();

namespace {

class Manual : public CacheTest {
 protected:
  // A block that starts with "// NAME" is a file. One that starts with "$ COMMAND" shows what that prints.
  Manual() {
    for (const EmbeddedFile& page : manual_pages()) {
      std::istringstream lines{std::string(page.text)};
      for (std::string line, first; std::getline(lines, line);) {
        if (!line.starts_with("```") || !std::getline(lines, first)) continue;
        std::string rest;
        while (std::getline(lines, line) && line != "```") rest += line + '\n';
        if (first.starts_with("// ")) save(first.substr(3), rest);
        if (first.starts_with("$ ")) printed_[first.substr(2)] = rest;
      }
    }
  }

  void expect_as_shown(const std::string& job) {
    EXPECT_THAT(output_of({"run", path(job)}),
                ::testing::EndsWith(printed_.at("gantry run " + job + " | tail -1")));
  }

  // Without a GPU, as far as machine code for one. False if a tool for that is missing.
  bool compiles_for_hopper(const std::string& job) {
    restart();
    Command warm = gantry({"warm", path(job), "--target", "sm_90"});
    const int exit_status = warm.exit_status();
    const std::string said = warm.out() + warm.errors();
    if (occurrences(said, "FAILED_PRECONDITION") + occurrences(said, "UNIMPLEMENTED") > 0) return false;
    EXPECT_EQ(exit_status, 0) << said;
    EXPECT_THAT(output_of({"warm", path(job), "--target", "sm_90"}),
                ::testing::HasSubstr("0 compiled, 1 already on disk"));
    return true;
  }

 private:
  std::map<std::string, std::string> printed_;
};
INSTANTIATE_TEST_SUITE_P(, Manual, each_device(), ::testing::PrintToStringParamName());

TEST_P(Manual, TheFirstKernelPrintsWhatIsShown) { expect_as_shown("scale.json"); }

TEST_P(Manual, TheMatmulPrintsWhatIsShown) { expect_as_shown("linear.json"); }

TEST_P(Manual, TheStructAndTheAddressesPrintWhatIsShown) { expect_as_shown("rows.json"); }

TEST_P(Manual, AJobsMatmulNamesABufferOfAnotherType) {
  Command command = gantry({"run", save("job.json", R"({
      "buffers": {"half": {"type": "f16", "count": 1}, "float": {"type": "f32", "count": 1}},
      "steps": [{"batch": [{"matmul": "half", "a": "float", "b": "float", "m": 1, "n": 1, "k": 1}]}]})")});
  EXPECT_EQ(command.exit_status(), 1);
  EXPECT_THAT(command.out(), ::testing::HasSubstr("a: buffer 'float' holds f32, and the output f16"));
}

TEST_P(Manual, TheTensorKernelSumsRows) {
  Client client = connect();
  const auto x = must(client.buffer<float>(4));
  const auto sums = must(client.buffer<float>(2));
  ASSERT_OK(client.write(x, std::array{1.0f, 2.0f, 3.0f, 4.0f}));
  // The host device has nothing to choose.
  for (const Compiler compiler : {Compiler::kNvrtc, Compiler::kNvcc}) {
    const Kernel kernel = must(client.kernel({.entry = "row_sums",
                                              .params = {"tensor<f32, 2> x", "ptr sums"},
                                              .source = path("row_sums.cu"),
                                              .compiler = compiler}));
    Batch batch;
    batch.fill(sums, 0);
    batch.launch(kernel, tensor(x, {2, 2}), sums).grid(2);
    run(client, batch);
    EXPECT_THAT(contents(client, sums), ::testing::ElementsAre(3, 7));
  }
}

TEST_P(Manual, TheWholeProgramPrintsWhatIsShown) {
  if (on_gpu()) return expect_as_shown("sum.json");
  if (!compiles_for_hopper("sum.json")) GTEST_SKIP() << "needs nvcc";
}

TEST_P(Manual, CubLibcudacxxCooperativeGroupsAndHoppersOwnFeaturesWorkTogetherUnderNvrtc) {
  save("libraries.cu", R"(
      #include <cooperative_groups.h>
      #include <cooperative_groups/reduce.h>
      #include <cub/cub.cuh>
      #include <cuda/atomic>
      #include <cuda/std/span>
      namespace cg = cooperative_groups;
      __global__ void k(int* memory) {
        const cuda::std::span<int> out(memory, 3);
        asm volatile("wgmma.fence.sync.aligned;");
        const int block_sum = cub::BlockReduce<int, 128>().Sum(1);
        const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
        const int warp_max = cg::reduce(warp, static_cast<int>(threadIdx.x), cg::greater<int>());
        if (threadIdx.x == 0) cuda::atomic_ref<int, cuda::thread_scope_device>(out[0]) += block_sum;
        if (warp.thread_rank() == 0) cuda::atomic_ref<int, cuda::thread_scope_device>(out[1]) += warp_max;
        cg::this_grid().sync();
        if (cg::this_grid().thread_rank() == 0) out[2] = out[0] + out[1];
      })");
  const std::string job = save("libraries.json", R"({
      "kernels": {"k": {"source": "libraries.cu", "params": ["ptr out"], "options": ["-arch=sm_90a"]}},
      "buffers": {"out": {"type": "i32", "count": 3}},
      "steps": [{"launch": "k", "grid": [2], "block": [128], "cooperative": true, "args": {"out": "out"}}, {"read": "out"}]})");
  if (connect().device().target == "sm_90") {
    EXPECT_THAT(output_of({"run", job}), ::testing::HasSubstr("[256, 632, 888]"));
  } else if (!compiles_for_hopper("libraries.json")) {
    GTEST_SKIP() << "needs NVRTC";
  }
}

}  // namespace
}  // namespace gantry::testing

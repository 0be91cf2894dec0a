// The manual's samples of the client library. Each test declares what its sample takes for granted.
#include <future>

#include "tests/cache/cache_fixture.h"
#include "tests/support/models.h"

namespace gantry::testing {

std::span<const EmbeddedFile> job_page();

namespace {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::ElementsAre;

class Samples : public CacheTest {
 protected:
  void SetUp() override {
    CacheTest::SetUp();
    if (IsSkipped()) return;
    restart({"--gpus", "0,0"});
    setenv("GANTRY_RUNTIME_DIR", options().runtime_dir.c_str(), 1);
  }
  void TearDown() override {
    unsetenv("GANTRY_RUNTIME_DIR");
    CacheTest::TearDown();
  }

  void publish_net(float value) {
    const std::array<TensorData, 1> tensors{
        {{"embed.weight", ScalarType::kF32, {1}, std::as_bytes(std::span(&value, 1))}}};
    must(connect().publish("net", tensors));
  }
};
INSTANTIATE_TEST_SUITE_P(, Samples, each_device(), ::testing::PrintToStringParamName());

TEST_P(Samples, TheReadmesScalesItsInput) {
#include "README_2.inc"
  EXPECT_OK(done);
  EXPECT_THAT(io.span(), Each(6));
}

TEST_P(Samples, TheReadmesCallsAModel) {
  Client gpu = connect();
  must(publish_dot(gpu, "go"));
  const std::array planes{1.F, 2.F};
  std::array<float, 1> policy{};
#include "README_1.inc"
  EXPECT_OK(done);
  EXPECT_EQ(policy[0], 21);
}

TEST_P(Samples, TheClientGuidesScalesItsInput) {
  const std::string source = R"(__global__ void scale(float* x, float a, int n) {
                                  const int i = blockIdx.x * blockDim.x + threadIdx.x;
                                  if (i < n) x[i] *= a;
                                })";
  const int n = 4096;
#include "client_1.inc"
  EXPECT_OK(done);
  std::ranges::fill(io.span(), 3);
  EXPECT_OK(gpu.submit(batch).wait());
  EXPECT_THAT(io.span(), Each(6));
}

TEST_P(Samples, TuningGivesABatchThatScalesItsInput) {
  Client gpu = connect();
  const Kernel scale = must(gpu.kernel({.code = R"(__global__ void scale(float* x, float a, int n) {
                                          for (int i = 0; i < EACH; ++i)
                                            x[(blockIdx.x * EACH + i) * blockDim.x + threadIdx.x] *= a;
                                        })",
                                        .entry = "scale",
                                        .params = {"ptr<f32> x", "f32 a", "i32 n", "const i32 EACH"}}));
  const auto x = must(gpu.host_buffer<float>(4096));
  std::ranges::fill(x.span(), 3);
  setenv("GANTRY_TUNING_DIR", path("tuning").c_str(), 1);
#include "tuning_1.inc"
  unsetenv("GANTRY_TUNING_DIR");
  EXPECT_OK(done);
  EXPECT_THAT(x.span(), Each(6));
}

TEST_P(Samples, APublishedTensorIsAnArgument) {
  publish_net(7);
  Client gpu = connect();
  const Kernel embed =
      must(gpu.kernel({.code = "__global__ void embed(float* x, const float* weight) { *x = *weight; }",
                       .entry = "embed",
                       .params = {"ptr x", "ptr weight"}}));
  const auto x = must(gpu.buffer<float>(1));
  Batch batch;
  std::uint64_t used = 0;
  const auto use = [&](std::uint64_t generation) { used = generation; };
#include "client_2.inc"
  EXPECT_EQ(used, 1);
  EXPECT_THAT(contents(gpu, x), ElementsAre(7));
}

TEST_P(Samples, AModelIsCalledBothWays) {
  Client gpu = connect();
  must(publish_dot(gpu));
  std::uint64_t used = 0;
  const auto use = [&](std::uint64_t generation) { used = generation; };
#include "client_3.inc"
  EXPECT_OK(done);
  EXPECT_EQ(used, 1);
  EXPECT_THAT(y, ElementsAre(21, 43));
}

TEST_P(Samples, ABatchWithADeadlineIsDroppedBehindALongOne) {
  Client gpu = connect();
  const Gate gate(gpu);
  const Batch batch = gate.batch();
  Ticket before = gpu.submit(batch);
#include "client_4.inc"
  EXPECT_FALSE(ticket.wait_for(10ms));
  gate.open();
  EXPECT_OK(before.wait());
  EXPECT_EQ(ticket.wait().code(), Code::kDeadlineExceeded);
}

TEST_P(Samples, AClientNamesItsGpu) {
#include "operations_1.inc"
  EXPECT_EQ(second.device().index, 1);
  EXPECT_EQ(any.device().index, 0);
}

TEST_P(Samples, WarmingCompilesAVariantForEachHint) {
  const KernelSpec spec{.code = "__global__ void gemm(int* a, int m) { *a = GANTRY_DIV(m) + TILE; }",
                        .entry = "gemm",
                        .params = {"ptr a", "i32 m", "const i32 TILE"}};
#include "cache_1.inc"
  EXPECT_OK(done);
  EXPECT_EQ(status().compiles(), 3);
}

TEST_P(Samples, TheLinearLayerGivesItsProduct) {
  constexpr std::uint16_t kOne = 0x3c00;
  constexpr std::uint16_t kTwo = 0x4000;
  constexpr std::uint16_t kEight = 0x4800;
  constexpr std::uint16_t kTen = 0x4900;
  const std::uint32_t tokens = 2, outputs = 8, inputs = 8;
  Client gpu = connect();
  const auto half_buffer = [&](std::size_t count, std::uint16_t value) {
    auto buffer = must(gpu.buffer<std::uint16_t>(count));
    EXPECT_OK(gpu.write(buffer, std::vector(count, value)));
    return buffer;
  };
  const auto x = half_buffer(tokens * inputs, kOne);
  const auto weight = half_buffer(outputs * inputs, kOne);
  const auto bias = half_buffer(outputs, kTwo);
  const auto y = half_buffer(tokens * outputs, kEight);
  Batch batch;
#include "client_5.inc"
  run(gpu, batch);
  EXPECT_THAT(contents(gpu, y), Each(kTen));
}

TEST_P(Samples, AStructAndATableHoldAddresses) {
  Client gpu = connect();
  const Kernel add_heads = must(gpu.kernel({.code = R"(struct Row { int* cells; int length; };
      __global__ void add_heads(Row row, const int* const* lists) {
        if (threadIdx.x < row.length) row.cells[threadIdx.x] += lists[threadIdx.x][0];
      })",
                                            .entry = "add_heads",
                                            .params = {"bytes16 row", "ptr lists"}}));
  const auto cells = must(gpu.buffer<int>(3));
  const auto a = must(gpu.buffer<int>(1));
  const auto b = must(gpu.buffer<int>(2));
  ASSERT_OK(gpu.write(a, std::array{4}));
  ASSERT_OK(gpu.write(b, std::array{0, 9}));
  Batch batch;
#include "client_6.inc"
  run(gpu, batch);
  EXPECT_THAT(contents(gpu, cells), ElementsAre(4, 9, 0));
}

TEST_P(Samples, ASavedJobHasTheBuffersName) {
  Client gpu = connect();
  const auto x = must(gpu.buffer<float>(1));
  const std::string path = save("bug.json", "");
  Batch batch;
  batch.fill(x, 2.F);
#include "client_7.inc"
  EXPECT_OK(named);
  EXPECT_OK(saved);
  EXPECT_THAT(must(read_file(path)), ::testing::HasSubstr(R"({"fill": "x", "value": 2.0})"));
}

TEST_P(Samples, AProfileIsPrintedAsATable) {
  Client gpu = connect();
  const Kernel nap = must(gpu.kernel(nap_spec()));
  const Batch batch = batch_of(nap, 0);
  ::testing::internal::CaptureStdout();
#include "profiling_1.inc"
  EXPECT_THAT(::testing::internal::GetCapturedStdout(), ::testing::HasSubstr("0  nap"));
}

TEST_P(Samples, TheBatcherAnswersBothWays) {
  using Position = int;
  publish_net(0.5);
  const KernelSpec score_spec{.code = R"(__global__ void score(float* out, const int* in, const float* net) {
                                           if (threadIdx.x == 0) out[blockIdx.x] = in[blockIdx.x] * *net;
                                         })",
                              .entry = "score",
                              .params = {"ptr out", "ptr in", "ptr net"}};
  const Position position = 6;
  std::promise<float> replied;
  const auto reply = [&](const Answer<float>& answer) { replied.set_value(answer.output); };
#include "game_1.inc"
  EXPECT_OK(status);
  EXPECT_EQ(value, 3);
  EXPECT_EQ(generation, 1);
  EXPECT_EQ(replied.get_future().get(), 3);
}

TEST_P(Samples, ASavedModelAnswers) {
  Client gpu = connect();
  const Kernel dot =
      must(gpu.kernel({.code = R"(__global__ void dot(const float* x, const float* w, float* y) {
                                                   y[blockIdx.x] = x[2 * blockIdx.x] * w[0] + x[2 * blockIdx.x + 1] * w[1];
                                                 })",
                       .entry = "dot",
                       .params = {"ptr x", "ptr w", "ptr y"}}));
  const auto w = must(gpu.buffer<float>(2));
  ASSERT_OK(gpu.write(w, std::array{1.F, 10.F}));
  const std::string path = save("dot.model", "");
#include "model-files_1.inc"
  ASSERT_OK(saved);
  ASSERT_OK(gpu.publish("dot", path));
  std::array<float, 1> answer{};
  EXPECT_OK(must(gpu.model("dot")).call(std::array{3.F, 4.F}, answer));
  EXPECT_EQ(answer[0], 43);
}

TEST_P(Samples, TheJobPrintsWhatIsShown) {
  const std::string_view page = job_page().front().text;
  const auto block_after = [&](std::string_view opening) {
    const std::string_view rest = page.substr(page.find(opening) + opening.size());
    return rest.substr(0, rest.find("```"));
  };
  EXPECT_EQ(output_of({"run", save("scale.json", block_after("```json\n"))}),
            block_after("$ gantry run scale.json\n"));
  Client publisher = connect();
  must(publish_dot(publisher));
  EXPECT_EQ(output_of({"run", save("call.json", block_after("elements a row:\n\n```json\n"))}),
            block_after("$ gantry run call.json\n"));
}

}  // namespace
}  // namespace gantry::testing

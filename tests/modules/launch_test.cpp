// A bundle's launch facts.
#include "tests/modules/code.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;

GANTRY_SUITE(LaunchFacts, each_device());

TEST_P(LaunchFacts, GiveTheBlockSharedMemoryAndExtraArguments) {
  Client client = connect();
  const Kernel kernel = must(client.kernel(
      {.code = bundle_of(
           R"("const i32 C", "ptr out", "ptr room")", R"(
      __global__ void k(char* room, void* null, long long* out, float half, short c) {
        extern __shared__ int shared[];
        if (threadIdx.x != 0 || threadIdx.y != 0 || blockIdx.x != 0) return;
        shared[20000] = blockDim.x * 100 + blockDim.y;
        out[0] = shared[20000], out[1] = (long long)null, out[2] = half * c, out[3] = gridDim.x;
      })",
           {R"("entry": "k", "constants": {"C": "-10"}, "args": ["room", "ptr 0", "out", "f32 0.5", "i16 C"],
               "block": [32, 2], "shared_bytes": 80004, "scratch": {"room": 100})"})}));
  const auto out = must(client.buffer<std::int64_t>(4));
  const auto room = must(client.buffer<char>(300));
  const auto blocks = [&](std::uint32_t grid, std::uint32_t x = 1, std::uint32_t y = 1) {
    Batch batch;
    batch.launch(kernel, -10, out, room).grid(grid).block(x, y);
    return batch;
  };
  run_until_replayed(client, blocks(1));
  EXPECT_THAT(contents(client, out), ElementsAre(3202, 0, -5, 1));
  EXPECT_TRUE(run(client, blocks(3, 32, 2)).replayed);
  EXPECT_THAT(contents(client, out), ElementsAre(3202, 0, -5, 3));
  EXPECT_THAT(client.submit(blocks(1, 64)).wait(), IsInvalid("block (64, 1, 1) differs from the (32, 2, 1)"));
  EXPECT_THAT(
      client.submit(blocks(4)).wait(),
      FailsWith(Code::kOutOfRange, "'room': the kernel needs 100 bytes for each of 4 blocks, and has 300"));
}

TEST_P(LaunchFacts, AreHeldToTheDevicesLimits) {
  Client client = connect();
  const auto outcome = [&](const std::string& facts) {
    const std::string code = bundle_of("", "__global__ void k() {}", {R"("entry": "k", )" + facts});
    return client.submit(batch_of(must(client.kernel({.code = code})))).wait();
  };
  EXPECT_THAT(outcome(R"("block": [2048])"), IsInvalid("over the limit"));
  EXPECT_THAT(outcome(R"("shared_bytes": 4000000000)"), IsInvalid("over the limit"));
}

TEST_P(LaunchFacts, CanCountTheGridInClusters) {
  if (!on_gpu()) GTEST_SKIP() << "the host device has no clusters";
  Client client = connect();
  const Kernel kernel = must(client.kernel(
      {.code = bundle_of(R"("ptr out")",
                         "__global__ void k(int* out) { *out = gridDim.x * 10 + __clusterSizeInBlocks(); }",
                         {R"("entry": "k", "cluster": [2], "grid_counts_clusters": true)"})}));
  const auto out = must(client.buffer<int>(1));
  for (const int clusters : {3, 3, 3, 5}) {
    Batch batch;
    batch.launch(kernel, out).grid(clusters);
    run(client, batch);
    EXPECT_THAT(contents(client, out), ElementsAre(clusters * 20 + 2));
  }
}

TEST_P(LaunchFacts, KeepATensorThatOverlapsItselfFromAVariantThatNeedsItDisjoint) {
  Client client = connect();
  const Kernel kernel = must(client.kernel(
      {.code = bundle_of(
           R"("tensor<i32, 2> x")",
           "__global__ void k(int* x, int columns, int mark) { *x = columns + mark; }",
           {R"("entry": "k", "args": ["ptr x", "i32 x.shape[1]", "i32 100"])",
            R"("entry": "k", "args": ["ptr x", "i32 x.shape[1]", "i32 200"], "disjoint": ["x"])"})}));
  const auto x = must(client.buffer<int>(16));
  const auto mark = [&](const Extents& shape, const Extents& strides) {
    launch(client, kernel, tensor(x, shape, strides));
    return contents(client, x)[0];
  };
  EXPECT_EQ(mark({2, 3}, {3, 1}), 203);
  EXPECT_EQ(mark({2, 3}, {1, 4}), 203);
  EXPECT_EQ(mark({1, 3}, {0, 1}), 203);
  EXPECT_EQ(mark({2, 3}, {2, 1}), 103);
  EXPECT_EQ(mark({2, 4}, {0, 1}), 104);
  EXPECT_EQ(mark({2, 2}, {1, 1}), 102);
}

}  // namespace
}  // namespace gantry::testing

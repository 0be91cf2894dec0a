#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;

GANTRY_SUITE(Replay, every_setting());

TEST_P(Replay, PatchesScalarsPointersAndGeometry) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(4));
  const auto y = must(client.buffer<int>(4));
  const auto pair = [&](BufferView to, int amount, std::uint32_t grid, std::uint32_t block) {
    Batch batch;
    batch.launch(add, to, amount, 4).grid(grid).block(block);
    batch.launch(add, x, 0, 4);
    return batch;
  };
  run_until_replayed(client, pair(x, 0, 1, 1));
  EXPECT_TRUE(run(client, pair(x, 1, 1, 1)).replayed);
  EXPECT_TRUE(run(client, pair(y, 1, 1, 1)).replayed);
  EXPECT_TRUE(run(client, pair(y, 10, 3, 1)).replayed);
  EXPECT_TRUE(run(client, pair(y, 100, 2, 2)).replayed);
  EXPECT_FALSE(run(client, pair(y, 1000, 0, 2)).replayed) << "an empty grid changes the shape";
  EXPECT_THAT(contents(client, x), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(contents(client, y), ElementsAre(111, 110, 110, 100));
}

// A gRPC stream keeps fewer batches than this, so their places change hands.
TEST_P(Replay, ManyBatchesThatRepeatKeepTheirOwnArguments) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  int sum = 0;
  for (int amount = 1; amount <= 40; ++amount) {
    for (const int each : {amount, 1000, amount, (amount + 1) / 2}) {
      client.submit(batch_of(add, x, each, 1));
      sum += each;
    }
    ASSERT_THAT(contents(client, x), ElementsAre(sum));
  }
}

TEST_P(Replay, SkipsEveryBatchWithAKernelThatOptsOutEvenAfterAReload) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  KernelSpec spec = add_spec();
  spec.no_replay = true;
  const Kernel direct = must(client.kernel(spec));
  const auto x = must(client.buffer<int>(1));
  const auto ending_with = [&](const Kernel& last) {
    Batch batch = batch_of(add, x, 1, 1);
    batch.launch(last, x, 1, 1);
    return batch;
  };
  // The two handles share their code, so this graph would fit both batches.
  ASSERT_OK(client.prepare(ending_with(add)).wait());
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(client.prepare(ending_with(direct)).wait());
    for (int i = 0; i < 4; ++i) {
      EXPECT_FALSE(run(client, ending_with(direct)).replayed);
      EXPECT_TRUE(run(client, ending_with(add)).replayed);
    }
    ASSERT_OK(client.reload(direct, spec.code + "// New."));
  }
  EXPECT_THAT(contents(client, x), ElementsAre(32));
  EXPECT_EQ(metric("gantry_graphs_built_total"), 1);
  EXPECT_THAT(must(detail::explain_kernel(options(), "add")).warnings(),
              ElementsAre(::testing::HasSubstr("no_replay")));
}

TEST_P(Replay, NeverRepeatsAGridId) {
  if (!on_gpu()) GTEST_SKIP() << "only a GPU has %gridid";
  Client client = connect();
  const Kernel stamp = must(client.kernel({.code = R"(__global__ void stamp(long long* last, int* repeats) {
                                                        long long id;
                                                        asm volatile("mov.u64 %0, %%gridid;" : "=l"(id));
                                                        *repeats += id + 1 == *last;
                                                        *last = id + 1;
                                                      })",
                                           .entry = "stamp",
                                           .params = {"ptr last", "ptr repeats"}}));
  const auto last = must(client.buffer<std::int64_t>(1));
  const auto repeats = must(client.buffer<int>(1));
  const Batch batch = batch_of(stamp, last, repeats);
  ASSERT_OK(client.prepare(batch).wait());
  for (int i = 0; i < 10; ++i) EXPECT_FALSE(run(client, batch).replayed);
  EXPECT_THAT(contents(client, repeats), ElementsAre(0));
}

TEST_P(Replay, EachSizeOfALadderGetsAGraphOfItsOwn) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(3));
  const auto rung = [&](std::uint32_t blocks, std::uint32_t first_blocks) {
    Batch batch;
    for (int i = 0; i < 16; ++i) batch.launch(add, x, 1, 3).grid(i == 0 ? first_blocks : blocks);
    return batch;
  };
  const int ones = run_until_replayed(client, rung(1, 1));
  EXPECT_FALSE(run(client, rung(2, 2)).replayed);
  const int twos = 1 + run_until_replayed(client, rung(2, 2));
  ASSERT_OK(client.prepare(rung(3, 3)).wait());
  for (const std::uint32_t blocks : {3, 1, 2}) EXPECT_TRUE(run(client, rung(blocks, blocks)).replayed);
  EXPECT_TRUE(run(client, rung(1, 3)).replayed) << "one new grid is patched";
  EXPECT_EQ(metric("gantry_graphs_built_total"), 3);
  EXPECT_THAT(contents(client, x), ElementsAre(16 * (ones + twos + 4), 16 * (twos + 2) + 1, 16 + 1));
}

TEST_P(Replay, APatchDoesNotReachReplaysInFlight) {
  Client client = connect();
  const Kernel nap = must(client.kernel(nap_spec()));
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(8));
  run_until_replayed(client, batch_of(add, x, 0, 1));
  client.submit(batch_of(nap, 20));
  for (int i = 0; i < 8; ++i) client.submit(batch_of(add, x.view(i), i + 1, 1));
  EXPECT_THAT(contents(client, x), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_GE(status().replayed_batches(), 9);
}

TEST_P(Replay, FollowsACopyToNewMemoryAtTheSameAddress) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  int runs = 0;
  for (int round = 0; round < 3; ++round) {
    const auto out = must(client.host_buffer<int>(1));
    Batch batch = batch_of(add, x, 1, 1);
    batch.copy(x, out);
    runs += run_until_replayed(client, batch);
    EXPECT_THAT(out.span(), ElementsAre(runs));
  }
}

TEST_P(Replay, BuildsNothingForShapesThatNeverRepeat) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  const auto y = must(client.buffer<int>(1));
  for (int i = 0; i < 300; ++i) {
    Batch batch = batch_of(add, x, 1, 1);
    for (int bit = 0; bit < 9; ++bit) (i >> bit) % 2 == 0 ? batch.fill(y, 0) : batch.copy(x, y);
    run(client, batch);
  }
  EXPECT_THAT(contents(client, x), ElementsAre(300));
  EXPECT_EQ(metric("gantry_graphs_built_total"), 0);
}

TEST_P(Replay, AFlagTurnsItOff) {
  start({"--no-standby", "--no-replay"});
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  ASSERT_OK(client.prepare(batch_of(add, x, 1, 1)).wait());
  for (int i = 0; i < 200; ++i) EXPECT_FALSE(run(client, batch_of(add, x, 1, 1)).replayed);
  EXPECT_THAT(contents(client, x), ElementsAre(200));
  EXPECT_EQ(metric("gantry_graphs_built_total"), 0);
}

}  // namespace
}  // namespace gantry::testing

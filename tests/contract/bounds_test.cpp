// What keeps the cache from growing, and a first batch from being slow.
#include <csignal>

#include "tests/support/footprint.h"
#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

GANTRY_SUITE(Bounds, each_device());
GANTRY_SUITE(Prepare, every_setting());

KernelSpec add_constant_spec() {
  return {.code = "__global__ void k(int* x) { *x += K; }", .entry = "k", .params = {"ptr x", "const i32 K"}};
}

TEST_P(Bounds, TheLeastRecentlyUsedVariantGoesFirst) {
  start({"--no-standby", "--max-variants", "2"});
  Client client = connect();
  const Kernel kernel = must(client.kernel(add_constant_spec()));
  const auto x = must(client.buffer<int>(1));
  for (const int k : {1, 2, 1, 1, 3}) launch(client, kernel, x, k);
  EXPECT_EQ(status().variants(), 2);
  EXPECT_EQ(status().epoch(), 1);
  EXPECT_EQ(launch(client, kernel, x, 1).resolved, Resolution::kCache);
  EXPECT_GT(launch(client, kernel, x, 2).resolved, Resolution::kCache);
  EXPECT_THAT(contents(client, x), ElementsAre(11));
}

TEST_P(Bounds, ABatchsOwnVariantsArePinned) {
  start({"--no-standby", "--max-variants", "2"});
  Client client = connect();
  const Kernel kernel = must(client.kernel(add_constant_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch;
  for (int k = 1; k <= 5; ++k) batch.launch(kernel, x, k);
  for (int i = 0; i < 4; ++i) run(client, batch);
  EXPECT_THAT(contents(client, x), ElementsAre(60));
  EXPECT_TRUE(eventually([&] { return status().variants() == 2 && metric("gantry_cache_modules") == 2; }));
}

// gantry-churn does the same with 2,000 different variants.
TEST_P(Bounds, EvictionsAndReloadsUnderLoadLeaveMemoryFlat) {
  start({"--no-standby", "--max-variants", "4"});
  Client client = connect();
  const Kernel churned = must(client.kernel(add_constant_spec()));
  const Kernel reloaded = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(2));
  const Batch batch = batch_of(reloaded, x.view(1), 1, 1);
  std::array<int, 2> expected{};
  const auto churn = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      ASSERT_OK(client.reload(
          reloaded, fmt::format("__global__ void add(int* x, int, int) {{ *x += {}; }}", i % 2 + 1)));
      for (int again = 0; again < 3; ++again) client.submit(batch);
      client.submit(batch_of(churned, x, i % 6));
      expected[0] += i % 6;
      expected[1] += 3 * (i % 2 + 1);
    }
    EXPECT_THAT(contents(client, x), ::testing::ElementsAreArray(expected));
  };
  churn(100);
  const Footprint before = footprint_of_family(daemon().process().pid());
  churn(1000);
  Footprint after;
  EXPECT_TRUE(eventually([&] {
    return (after = footprint_of_family(daemon().process().pid()))
        .no_larger_than({before.descriptors, before.shared_mappings + 16, before.resident_kib});
  })) << before
      << " became " << after;
  EXPECT_TRUE(eventually([&] { return metric("gantry_cache_modules") <= 4; }));
}

// Every hint of b, for each hint of a and c in {1, 2, 4}: 45 variants, all with the same code.
int storm(Client& client, bool cap, bool override_b) {
  const Kernel kernel = must(
      client.kernel({.code = "__global__ void k(int* x, int a, int b, int c) { *x += GANTRY_DIV(x) > 0; }",
                     .entry = "k",
                     .params = {"ptr x", "i32 a", "i32 b", "i32 c"},
                     .name = "stormy\n{}",
                     .cap_variants = cap}));
  const auto x = must(client.buffer<int>(1));
  Batch batch;
  for (std::uint32_t i = 0; i < 45; ++i) {
    Launch added = batch.launch(kernel, x, 1 << i / 15, 1 << i % 5, 1 << i / 5 % 3);
    if (override_b) added.hint("b", 1 << i % 5);
  }
  batch.launch(kernel, x, 1, 16, 1).hint("b", 16);
  const BatchReport report = run(client, batch);
  EXPECT_THAT(contents(client, x), ElementsAre(46));
  EXPECT_EQ(report.launches.back().hints[2], 16) << "an override always wins";
  return static_cast<int>(report.launches[44].hints[2]);
}

TEST_P(Bounds, AStormIsReportedAndACapMakesTheWorstParameterDynamic) {
  Client client = connect();
  EXPECT_EQ(storm(client, true, true), 16);
  EXPECT_EQ(metric("gantry_variant_storms_total"), 0) << "overridden hints are not inferred";
  EXPECT_EQ(status().variants(), 45);
  EXPECT_EQ(metric("gantry_cache_modules"), 1) << "variants with the same code share a module";

  EXPECT_EQ(storm(client, false, false), 16);
  EXPECT_EQ(metric("gantry_variant_storms_total"), 1);
  EXPECT_THAT(daemon().log(), HasSubstr("kernel stormy\\x0a{} 33 variants; parameter 'b' varies most"));
  EXPECT_THAT(daemon().log(), Not(HasSubstr("is now dynamic")));

  EXPECT_EQ(storm(client, true, false), 1);
  EXPECT_EQ(metric("gantry_variant_storms_total"), 2);
  EXPECT_THAT(daemon().log(), HasSubstr("'b' varies most, and is now dynamic"));
}

TEST_P(Prepare, MakesTheFirstBatchWarmAndDoesSoAgainAfterAReloadAndARecovery) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(2));
  Batch batch = batch_of(add, x, 1, 1);
  batch.copy(x.view(0, 1), x.view(1));
  const auto expect_warm = [&](int value) {
    const BatchReport first = run(client, batch);
    EXPECT_TRUE(first.replayed);
    EXPECT_EQ(first.launches.at(0).resolved, Resolution::kSite);
    EXPECT_THAT(contents(client, x), ElementsAre(value, value));
  };
  ASSERT_OK(client.prepare(batch).wait());
  EXPECT_THAT(contents(client, x), ElementsAre(0, 0));
  expect_warm(1);

  ASSERT_OK(client.reload(add, "__global__ void add(int* x, int amount, int) { *x += 10 * amount; }"));
  expect_warm(11);

  kill(static_cast<pid_t>(status().domains(0).worker_pid()), SIGKILL);
  ASSERT_TRUE(eventually([&] { return metric("gantry_graphs_built_total") == 3; }));
  expect_warm(21);
}

TEST_P(Prepare, ValidatesTheBatchAndForgetsOneWhoseBufferHasGone) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  Batch wrong;
  wrong.launch(add, nullptr, 0, 0).block(4096);
  EXPECT_THAT(client.prepare(wrong).wait(), FailsWith(Code::kInvalidArgument, "block"));
  ASSERT_OK(client.prepare(batch_of(add, must(client.buffer<int>(1)), 1, 1)).wait());
  EXPECT_OK(client.reload(add, "__global__ void add(int*, int, int) {}"));
  EXPECT_EQ(metric("gantry_graphs_built_total"), 1);
}

}  // namespace
}  // namespace gantry::testing

// How the rows of many callers share passes.
#include "tests/pooling/probe.h"

namespace gantry::testing {
namespace {

POOLING_SUITE(Pooling, every_setting());

TEST_P(Pooling, RowsThatWaitTogetherRunTogetherAndEachCallerGetsItsOwn) {
  publish({.sizes = {1, 16}});
  Prober blocker(connect());
  std::list<Prober> callers;
  while (callers.size() < 12) callers.emplace_back(connect());
  occupy(blocker, 400);
  for (int value = 1; Prober & caller : callers) caller.submit({{value++}}, {.size = 16});
  int pooled = 0;
  for (int value = 1; Prober & caller : callers) {
    ASSERT_OK(caller.ticket->wait());
    EXPECT_EQ(caller.seen[0].product, 2 * value);
    pooled += caller.seen[0].sum > value++ ? 1 : 0;
  }
  EXPECT_GE(pooled, 2);
  ASSERT_OK(blocker.ticket->wait());
  const v1::ModelTotals totals = listed().totals();
  EXPECT_EQ(totals.rows(), 8 + 12);
  EXPECT_LT(totals.passes(), 8 + 12);
  EXPECT_EQ(totals.padding_rows(), (totals.passes() - 8) * 16 - 12);
  EXPECT_EQ(metric("gantry_model_rows_total{model=\"probe\"}"), totals.rows());
  EXPECT_EQ(metric("gantry_model_passes_total{model=\"probe\"}"), totals.passes());
}

TEST_P(Pooling, PaddingIsTheSampleAndNeverWhatAnEarlierPassLeft) {
  publish({.sample = {7}});
  Prober caller(connect());
  ASSERT_OK(caller.submit(std::vector<Asked>(200, {1000}), {.size = 16}).wait());
  const Seen seen = caller.ask({1}, {.size = 16});
  EXPECT_EQ(seen.size, 16);
  EXPECT_EQ(seen.sum, 1 + 15 * 7);
}

TEST_P(Pooling, ARowOutOfRangeFailsOnlyItsCallAndNeverRuns) {
  publish({.sample = {7}});
  Prober blocker(connect());
  Prober good(connect());
  Prober bad(connect());
  occupy(blocker, 200);
  bad.submit({{5}, {2'000'000, 0, 1}}, {.size = 16});
  good.submit({{1}}, {.size = 16});
  EXPECT_THAT(bad.ticket->wait(), FailsWith(Code::kOutOfRange, "input 'asked', row 1, element 0: 2000000"));
  ASSERT_OK(good.ticket->wait());
  EXPECT_EQ(good.seen[0].product, 2);
  EXPECT_LE(good.seen[0].sum, 1 + 15 * 7);
  EXPECT_EQ(bad.ask({3}).product, 6);
  EXPECT_EQ(status().worker_restarts(), 0);
}

TEST_P(Pooling, PassesThatRunAtOnceKeepTheirRowsApart) {
  publish();
  std::list<SteadyCaller> callers;
  for (int i = 0; i < 6; ++i) callers.emplace_back(connect(), 1000 * i, 1 + 7 * i);
  for (const SteadyCaller& caller : callers) EXPECT_TRUE(eventually([&] { return caller.calls >= 100; }));
}

TEST_P(Pooling, AFloodHoldsNobodyUp) {
  publish({.sizes = {1, 4}});
  Prober flooder(connect());
  Prober other(connect());
  // These rows would take an hour.
  flooder.submit(std::vector<Asked>(1'000'000, {1, 30}));
  ASSERT_TRUE(begun(1));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(other.ask({i}).product, 2 * i);
  EXPECT_FALSE(flooder.ticket->poll());
}

TEST_P(Pooling, ADeadCallersRowsAreDropped) {
  publish({.sizes = {1, 4}});
  Prober other(connect());
  {
    Prober leaver(connect());
    leaver.submit(std::vector<Asked>(1'000'000, {1, 30}));
    ASSERT_TRUE(begun(1));
  }
  EXPECT_TRUE(eventually([&] { return other.ask({5}, {.size = 4}).sum == 5; }));
  EXPECT_TRUE(eventually([&] { return domain("shared").clients() == 1; }));
}

TEST_P(Pooling, RowsOfHighPriorityGoFirst) {
  publish({.sizes = {1, 4}});
  Prober flooder(connect());
  ConnectOptions urgent = options();
  urgent.high_priority = true;
  Prober first(must(gantry::connect(urgent)));
  flooder.submit(std::vector<Asked>(400, {1, 5}), {.size = 4});
  ASSERT_TRUE(begun(1));
  // An equal share would give each of the two half of a pass.
  ASSERT_OK(first.submit(std::vector<Asked>(4, {100}), {.size = 4}).wait());
  for (const Seen& seen : first.seen) EXPECT_EQ(seen.sum, 400);
  EXPECT_OK(flooder.ticket->wait());
}

TEST_P(Pooling, ACallThatWaitsPastItsDeadlineIsDroppedWhilePassesRun) {
  publish();
  Prober blocker(connect());
  Prober late(connect());
  blocker.submit(std::vector<Asked>(16, {0, 1500}), {.size = 1});
  ASSERT_TRUE(begun(1));
  const TimePoint soon = Clock::now() + std::chrono::milliseconds(50);
  EXPECT_THAT(late.submit({{1, 0, 1}}, {.deadline = soon}).wait(),
              FailsWith(Code::kDeadlineExceeded, "did not run"));
  EXPECT_FALSE(blocker.ticket->poll());
  EXPECT_EQ(status().worker_restarts(), 0);
}

TEST_P(Pooling, AClientWithItsOwnDomainIsNotPooledWithOthers) {
  publish({.sizes = {1, 4}});
  Prober flooder(connect());
  ConnectOptions apart = options();
  apart.own_domain = true;
  Prober own(must(gantry::connect(apart)));
  flooder.submit(std::vector<Asked>(1'000'000, {1, 5}));
  ASSERT_TRUE(begun(1));
  for (int i = 0; i < 5; ++i) EXPECT_EQ(own.ask({100}, {.size = 4}).sum, 100);
  publish({.factor = 3});
  EXPECT_EQ(own.ask({100}).product, 300);
}

// Host memory lies far from the device's, so a kernel can tell where its rows are.
constexpr std::string_view kInPlace = "const bool in_place = asked - factor > 1LL << 33;";

TEST_P(Pooling, TheSmallSizesUseTheRowsInPlaceForAsLongAsThatIsFaster) {
  publish({.prologue = std::string(kInPlace) + R"(
      for (int i = 0; i < 5 && in_place == (gridDim.x > 4); ++i) __nanosleep(1000000);
      if (asked[3 * blockIdx.x] == 1) { seen[3 * blockIdx.x] = in_place; return; })"});
  Prober caller(connect());
  for (int workers = 0; workers < 2; ++workers) {
    for (const std::uint32_t size : {1, 4, 16}) {
      EXPECT_EQ(caller.ask({1}, {.size = size}).product, size <= 4) << size;
      EXPECT_EQ(caller.ask({3}, {.size = size}).product, 6);
    }
    if (workers == 0) kill(static_cast<pid_t>(domain("shared").worker_pid()), SIGKILL);
  }
}

TEST_P(Pooling, ItemsThatWriteToTheirInputsGetCopiesOfTheRows) {
  publish({.sample = {7}, .prologue = std::string(kInPlace) + R"(
      for (int i = 0; i < 5 && !in_place; ++i) __nanosleep(1000000);
      const_cast<int*>(asked)[3 * blockIdx.x + 1] += 1;
      if (asked[3 * blockIdx.x + 1] > 1) __trap();)"});
  Prober caller(connect());
  for (int i = 0; i < 3; ++i) EXPECT_EQ(caller.ask({1}, {.size = 4}).sum, 1 + 3 * 7);
  EXPECT_EQ(status().worker_restarts(), 0);
}

// The size of 1 has its outputs in single bytes, and that of 4 in words.
TEST_P(Pooling, AnOutputThatIsWrittenTwiceOrLooksUnwrittenComesBackWithItsFinalValue) {
  publish({.prologue = R"(
      static_cast<volatile int*>(seen)[3 * blockIdx.x] = 1;
      static_cast<volatile int*>(seen)[3 * blockIdx.x + 1] = 1;
      static_cast<volatile int*>(seen)[3 * blockIdx.x + 2] = 1;
      if (asked[3 * blockIdx.x] == 1) { seen[3 * blockIdx.x] = 0xf5f5f5f5; return; })"});
  Prober caller(connect());
  for (const std::uint32_t size : {1, 4}) {
    for (int value = 240; value < 250; ++value) {
      EXPECT_EQ(caller.ask({value, 2}, {.size = size}).product, 2 * value);
      EXPECT_EQ(caller.ask({1}, {.size = size}).product, static_cast<int>(0xf5f5f5f5));
    }
  }
}

TEST_P(Pooling, AFaultInPlaceNamesTheItemByItsNumberInTheModel) {
  Client publisher = connect();
  const Kernel step = must(publisher.kernel({.code = R"(
    __global__ void step(const int* asked, int* factor, int* seen, int last) {)" +
                                                     std::string(kInPlace) + R"(
      for (int i = 0; i < 3 && !in_place; ++i) __nanosleep(1000000);
      assert(!(last && in_place && *asked == 1));
      *seen = *asked;
    })",
                                             .entry = "step",
                                             .params = {"ptr asked", "ptr factor", "ptr seen", "i32 last"}}));
  const auto asked = must(publisher.buffer<int>(1));
  const auto factor = must(publisher.buffer<int>(1));
  const auto seen = must(publisher.buffer<int>(1));
  ModelSpec spec{.inputs = {{{"asked", ScalarType::kI32, {1}}, asked}},
                 .outputs = {{{"seen", ScalarType::kI32, {1}}, seen}},
                 .weights = {factor}};
  spec.sizes[1].launch(step, asked, factor, seen, 0).grid(0);
  spec.sizes[1].launch(step, asked, factor, seen, 1).grid(1);
  must(publish_spec(publisher, "steps", spec));
  Client caller = connect();
  std::array answer{0};
  EXPECT_THAT(must(caller.model("steps")).call(std::array{1}, answer).message(),
              ::testing::HasSubstr("item 1 (launch step)"));
}

TEST_P(Pooling, AModelOutlivesAClearedCache) {
  publish();
  Prober caller(connect());
  EXPECT_EQ(caller.ask({1}).product, 2);
  const std::uint64_t replayed = status().replayed_batches();
  EXPECT_EQ(caller.ask({1}).product, 2);
  EXPECT_EQ(status().replayed_batches(), replayed + 1);
  ASSERT_OK(detail::clear_cache(options()));
  for (int i = 0; i < 20; ++i) EXPECT_EQ(caller.ask({i}).product, 2 * i);
}

TEST_P(Pooling, EveryGpuServesTheModelAndItsNextGeneration) {
  start({"--gpus", "0,0", "--no-standby"});
  publish();
  std::list<Prober> callers;
  for (const std::uint32_t gpu : {0, 1}) {
    ConnectOptions named = options();
    named.gpu = gpu;
    EXPECT_EQ(callers.emplace_back(must(gantry::connect(named))).ask({4}).product, 8);
  }
  publish({.factor = 3});
  for (Prober& caller : callers) EXPECT_EQ(caller.ask({4}).product, 12);
  EXPECT_EQ(listed().totals().rows(), 2);
}

}  // namespace
}  // namespace gantry::testing

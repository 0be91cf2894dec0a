// What a lane gives to a device that has PDL.
#include <thread>

#include "common/batch_writer.h"
#include "tests/property/allocations.h"
#include "tests/property/rig.h"
#include "tests/property/seeds.h"

namespace gantry::testing {
namespace {

enum Handles : std::uint64_t { kPlain = 1, kWaits, kOrdersItself, kBuffer };

Rig::Client& add_client(Rig& rig) {
  Rig::Client& client = rig.add_client();
  const std::vector<std::string> params{"ptr x", "i32 n", "f32 a"};
  client.add_kernel(kPlain, make_program("plain", params));
  client.add_kernel(kWaits, make_program("waits", params));
  const auto orders_itself = make_program("orders itself", params);
  orders_itself->orders_itself = true;
  client.add_kernel(kOrdersItself, orders_itself);
  client.lane->scope().add_buffer(Handle(kBuffer), {1 << 20, 4096});
  return client;
}

wire::LaunchItem& add_launch(wire::BatchWriter& writer, std::uint64_t kernel, std::uint64_t n, double a = 0) {
  const std::size_t position = writer.add_launch(kernel, 3);
  writer.args(position)[0] = {0, wire::ArgKind::kPointer, 0, kBuffer};
  writer.args(position)[1] = {n, wire::ArgKind::kSigned, 0, 0};
  writer.args(position)[2] = {std::bit_cast<std::uint64_t>(a), wire::ArgKind::kReal, 0, 0};
  return writer.launch(position);
}

void finish(Rig& rig, const Rig::Client& client) {
  client.settle();
  while (!rig.wanted.empty()) rig.load(0, rig.wanted[0]->program->digest == "waits");
  client.settle();
  rig.collect_mail();
}

TEST(Lane, PdlIsKeptOnlyForAKernelThatOrdersItselfAfterAnotherOfItsBatch) {
  for_each_seed(20, [](Random& random) {
    Rig rig(100, true);
    rig.device.facts.pdl = !random.one_in(4);
    Rig::Client& client = add_client(rig);
    std::vector<bool> given;
    rig.device.observer = [&](const device::Op& op) {
      if (op.kind == device::OpKind::kLaunch) given.push_back(op.attributes.pdl);
    };
    std::uint64_t dropped = 0;
    for (int batch = 0; batch < 200 && !HasFailure(); ++batch) {
      wire::BatchWriter writer;
      std::vector<bool> expected;
      std::vector<bool> expected_in_report;
      bool after_kernel = false;
      for (std::size_t items = 1 + random.below(4); items > 0; --items) {
        const bool empty = random.one_in(8);
        if (random.one_in(4)) {
          writer.add_copy({kBuffer, 0}, {kBuffer, 64}, empty ? 0 : 64);
          after_kernel = after_kernel && empty;
          continue;
        }
        const std::uint64_t kernel = kPlain + random.below(3);
        const bool asks = !empty && !random.one_in(4);
        wire::LaunchItem& launch = add_launch(writer, kernel, 1);
        launch.flags = asks || empty ? wire::kPdl : 0;
        launch.grid.x = empty ? 0 : 1;
        const bool kept = asks && rig.device.facts.pdl && after_kernel && kernel != kPlain;
        dropped += asks && !kept ? 1 : 0;
        expected_in_report.push_back(kept);
        if (!empty) expected.push_back(kept);
        after_kernel = after_kernel || !empty;
      }
      given.clear();
      client.submit(writer.bytes(), wire::kReport);
      finish(rig, client);
      std::vector<bool> reported;
      for (const LaunchReport& launch : wire::read_report(client.ring.next_reply().value().payload).launches)
        reported.push_back(launch.pdl);
      EXPECT_EQ(given, expected);
      EXPECT_EQ(reported, expected_in_report);
      EXPECT_EQ(rig.stats.pdl_dropped.get(), dropped);
    }
  });
}

TEST(Lane, ABatchThatComesAgainWithChangesRunsAsWrittenAmidWarmUpsAndNewHandles) {
  for_each_seed(10, [](Random& random) {
    Rig rig(100, true);
    Rig::Client& client = add_client(rig);
    using Written = std::pair<std::uint64_t, std::uint32_t>;  // A launch's n, and its grid.
    std::vector<Written> written(4, {1, 1});
    std::vector<Written> given;
    rig.device.observer = [&](const device::Op& op) {
      given.emplace_back(op.params[1], op.geometry.grid.x);
      EXPECT_EQ(static_cast<const FakeModule*>(op.module)->code,
                fmt::format("plain 16 {} 0", Hint::infer(op.params[1]).divisor()));
    };
    for (std::uint64_t round = 1; round < 300 && !HasFailure(); ++round) {
      auto& [n, grid] = written[random.below(written.size())];
      if (random.one_in(2)) n = random.one_in(8) ? random.below(64) : n + 16;
      if (random.one_in(4)) grid = 1 + random.below(9);
      if (random.one_in(20)) client.add_kernel(kBuffer + round, make_program("other", {}));
      if (random.one_in(50)) rig.cache.clear();
      wire::BatchWriter writer;
      for (const Written& launch : written) add_launch(writer, kPlain, launch.first).grid.x = launch.second;
      given.clear();
      if (random.one_in(3)) client.lane->warm_up(Clock::now());
      client.submit(writer.bytes());
      if (random.one_in(3)) client.lane->warm_up(Clock::now());
      finish(rig, client);
      EXPECT_EQ(given, written);
    }
  });
}

TEST(Lane, AKernelThatIsDefinedWhileALongBatchIsQueuedLeavesItsCountsRight) {
  Rig rig(100, false);
  Rig::Client& client = add_client(rig);
  wire::BatchWriter writer;
  for (int i = 0; i < 200; ++i) add_launch(writer, kPlain, 16);
  for (std::uint64_t round = 1; round <= 4; ++round) {
    client.submit(writer.bytes());
    client.lane->step(Clock::now(), false);
    // Far enough out to move the table.
    client.add_kernel(10 << (2 * round), make_program("other", {}));
    finish(rig, client);
    EXPECT_EQ(client.site(kPlain).counts.launches, 200 * round);
  }
  EXPECT_EQ(rig.stats.of(Resolution::kSite).count.get(), 799);
}

// Runs one batch, and waits for any build that it starts.
void run_and_await_graph(Rig& rig, Rig::Client& client, const wire::BatchWriter& batch,
                         std::uint32_t flags = 0) {
  client.submit(batch.bytes(), flags);
  finish(rig, client);
  while (client.lane->replay().building()) rig.collect_mail();
  client.settle();
}

TEST(Lane, AFailedGraphBuildIsLoggedOnceAndTriedAgainEverMoreRarely) {
  Rig rig(100, true);
  Rig::Client& client = add_client(rig);
  wire::BatchWriter batch;
  add_launch(batch, kPlain, 16);
  std::uint64_t ops = 0;
  rig.device.observer = [&](const device::Op& /*op*/) { ++ops; };

  // The second batch starts a build, and so do those 16, 32 and 64 batches after each failure.
  rig.device.refuses_graphs = true;
  for (int i = 0; i < 200; ++i) run_and_await_graph(rig, client, batch);
  EXPECT_EQ(rig.stats.graph_failures.get(), 4);
  EXPECT_THAT(rig.warnings, ::testing::ElementsAre(::testing::HasSubstr("no memory for a graph")));

  rig.device.refuses_graphs = false;
  for (int i = 0; i < 100; ++i) run_and_await_graph(rig, client, batch);
  EXPECT_EQ(rig.stats.replays.get(), 300 - (2 + 16 + 32 + 64 + 128));
  EXPECT_EQ(ops, 300);
}

TEST(Lane, PreparingABatchTriesItsFailedBuildAgainAtOnce) {
  Rig rig(100, true);
  Rig::Client& client = add_client(rig);
  wire::BatchWriter batch;
  add_launch(batch, kPlain, 16);
  for (const bool refused : {true, false}) {
    rig.device.refuses_graphs = refused;
    run_and_await_graph(rig, client, batch, wire::kPrepare);
    run_and_await_graph(rig, client, batch);
    EXPECT_EQ(rig.stats.replays.get(), refused ? 0 : 1);
  }
}

// That many launches of one block each, or of `blocks`.
wire::BatchWriter launches(std::size_t count, std::uint32_t blocks = 1) {
  wire::BatchWriter batch;
  while (count-- > 0) add_launch(batch, kPlain, 16).grid.x = blocks;
  return batch;
}

bool is_replayed(Rig& rig, Rig::Client& client, const wire::BatchWriter& batch) {
  const std::uint64_t before = rig.stats.replays.get();
  run_and_await_graph(rig, client, batch);
  return rig.stats.replays.get() > before;
}

TEST(Lane, AGraphOutlivesTheAdaptingOfItsBatchToFarOtherGrids) {
  Rig rig(100, true);
  Rig::Client& client = add_client(rig);
  // With 8 launches, each batch is adapted from the one before, and is too far from it to share its graph.
  for (int round = 0; round < 5; ++round) {
    for (const std::uint32_t blocks : {1, 2, 3}) {
      const bool replayed = is_replayed(rig, client, launches(8, blocks));
      EXPECT_TRUE(replayed || round < 3) << round;
    }
  }
  EXPECT_EQ(rig.stats.graphs_built.get(), 3);
}

TEST(Lane, OnlyTheLeastRecentlyUsedGraphGivesWayAndOnlyAfterLongDisuse) {
  constexpr std::size_t kMost = worker::Executables::kMaxGraphs;
  Rig rig(100, true);
  Rig::Client& client = add_client(rig);
  for (std::size_t count = 1; count <= kMost; ++count)
    run_and_await_graph(rig, client, launches(count), wire::kPrepare);
  EXPECT_TRUE(is_replayed(rig, client, launches(1)));

  std::uint64_t direct = 0;
  while (direct < 2000 && !is_replayed(rig, client, launches(kMost + 1))) ++direct;
  // The second batch was the least recently used, and the rest of the first 65 came after it.
  EXPECT_EQ(direct, worker::Replay::kStaleAfterBatches - (kMost - 1));
  EXPECT_FALSE(is_replayed(rig, client, launches(2)));
  for (const std::size_t count : {std::size_t{1}, std::size_t{3}, kMost})
    EXPECT_TRUE(is_replayed(rig, client, launches(count)));
}

TEST(Lane, AGraphThatItsBatchNoLongerFitsGivesWayThoughThatBatchGoesOn) {
  Rig rig(100, true);
  Rig::Client& client = add_client(rig);
  // The copy is too large to patch, so a new address for its buffer changes the batch's shape.
  constexpr std::uint64_t kWeights = kBuffer + 1;
  constexpr std::uint64_t kBytes = 1 << 20;
  wire::BatchWriter batch = launches(worker::Executables::kMaxGraphOps / 2 + 1);
  batch.add_copy({kWeights, 0}, {kWeights, kBytes}, kBytes);
  for (const std::uint64_t address : {1 << 24, 1 << 25}) {
    client.lane->scope().add_buffer(Handle(kWeights), {address, 2 * kBytes});
    std::uint64_t direct = 0;
    while (direct < 2000 && !is_replayed(rig, client, batch)) ++direct;
    EXPECT_LE(direct, worker::Replay::kStaleAfterBatches);
  }
}

TEST(Lane, PreparingAgainReplacesTheOldGraphsAndNotTheNew) {
  constexpr std::size_t kMost = worker::Executables::kMaxGraphs;
  Rig rig(100, true);
  Rig::Client& client = add_client(rig);
  for (std::size_t count = 1; count <= kMost; ++count)
    run_and_await_graph(rig, client, launches(count), wire::kPrepare);
  // The old variant stays in the cache, as when another client uses it, and so its graphs stay too.
  client.site(kPlain).switch_to(make_program("reloaded", {"ptr x", "i32 n", "f32 a"}));
  rig.cache.advance_epoch();
  run_and_await_graph(rig, client, launches(1));
  client.lane->prepare_again([] {});
  while (client.lane->busy()) finish(rig, client);
  for (std::size_t count = 1; count <= kMost; ++count)
    EXPECT_TRUE(is_replayed(rig, client, launches(count))) << count;
}

TEST(Lane, APreparedBatchReachesTheNextWorkerUnchangedByBatchesThatResembleIt) {
  Rig rig(100, true);
  Rig::Client& client = add_client(rig);
  run_and_await_graph(rig, client, launches(8), wire::kPrepare);
  for (std::uint32_t blocks = 1; blocks < 40; ++blocks) run_and_await_graph(rig, client, launches(8, blocks));
  for (std::size_t count = 9; count < 40; ++count) run_and_await_graph(rig, client, launches(count));
  run_and_await_graph(rig, client, launches(2), wire::kPrepare);

  client.lane = std::make_unique<worker::Lane>(rig.shared(), client.lane->close(), worker::Lane::Options{});
  client.add_kernel(kPlain, make_program("plain", {"ptr x", "i32 n", "f32 a"}));
  client.lane->scope().add_buffer(Handle(kBuffer), {1 << 20, 4096});
  while (client.lane->busy() || client.lane->replay().building()) finish(rig, client);
  EXPECT_TRUE(is_replayed(rig, client, launches(8)));
  EXPECT_TRUE(is_replayed(rig, client, launches(2)));
}

TEST(LaneDeathTest, AStepOnAnotherThreadIsCaughtInABuildWithChecks) {
#ifndef GANTRY_CHECKS
  GTEST_SKIP() << "this build has no checks";
#endif
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Rig rig(100, true);
  const Rig::Client& client = add_client(rig);
  EXPECT_DEATH(std::thread([&] { client.settle(); }).join(), "is_dispatch_thread");
}

// Two shapes take turns, with several variants at each site and an argument that keeps changing.
void expect_no_allocation_once_warm(bool replay) {
  Rig rig(100, replay);
  Rig::Client& client = add_client(rig);
  std::uint64_t ops = 0;
  rig.device.observer = [&](const device::Op& /*op*/) { ++ops; };
  const auto allocations_for = [&](int round) {
    wire::BatchWriter writer;
    writer.add_copy({kBuffer, 0}, {kBuffer, 64}, 64);
    for (std::uint64_t i = 1; i < 100; ++i)
      add_launch(writer, kWaits, i + round % 2, round).flags = wire::kPdl;
    client.submit(writer.bytes(), wire::kReport);
    const std::uint64_t before = allocations_on_this_thread();
    client.settle();
    const std::uint64_t made = allocations_on_this_thread() - before;
    finish(rig, client);
    EXPECT_EQ(client.ring.next_reply().value().code, Code::kOk);
    return made;
  };

  EXPECT_GT(allocations_for(0), 0);
  // The warming ends on an odd round, so that the shapes go on taking turns.
  for (int round = 1; round < 4 || round % 2 == 1 || (replay && rig.stats.graphs_built.get() < 2); ++round) {
    allocations_for(round);
    std::this_thread::yield();
  }
  const std::uint64_t replays = rig.stats.replays.get();
  ops = 0;
  for (int round = 0; round < 600; ++round) ASSERT_EQ(allocations_for(round), 0) << "in round " << round;
  EXPECT_EQ(ops, 600 * 100);
  EXPECT_EQ(rig.stats.replays.get() - replays, replay ? 600 : 0);
}

TEST(Lane, AWarmBatchOfDirectLaunchesAllocatesNothing) { expect_no_allocation_once_warm(false); }
TEST(Lane, AWarmReplayedBatchAllocatesNothing) { expect_no_allocation_once_warm(true); }

}  // namespace
}  // namespace gantry::testing

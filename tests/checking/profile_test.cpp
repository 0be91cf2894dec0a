#include <thread>

#include "tests/checking/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

GANTRY_SUITE(Profiling, every_setting());

std::vector<ItemProfile> profile_of(Client& client, const Batch& batch) {
  Ticket ticket = client.submit(batch, {.profile = true});
  EXPECT_OK(ticket.wait());
  return ticket.report().profile;
}

auto is_named(const char* name) { return Field(&ItemProfile::name, name); }

TEST_P(Profiling, GivesEachItemItsTimeAndRunsTheBatchOnce) {
  for (const bool check : {false, true}) {
    Client client = check ? connect_checked(options()) : connect();
    const Kernel add = must(client.kernel(add_spec()));
    const Kernel nap = must(client.kernel(nap_spec()));
    const auto x = must(client.buffer<int>(64));
    const auto y = must(client.host_buffer<int>(64));
    Batch batch;
    batch.launch(add, x, 1, 64).grid(2).block(32).shared_bytes(128);
    batch.launch(nap, 200);
    batch.launch(add, x, 1, 64).grid(0);
    batch.copy(x, y);
    Ticket earlier = client.submit(batch_of(add, x, 10, 1));
    const std::vector<ItemProfile> profile = profile_of(client, batch);
    EXPECT_EQ(y.span()[0], 11);
    EXPECT_EQ(y.span()[63], 1);

    ASSERT_THAT(profile, ElementsAre(is_named("add"), is_named("nap"), is_named("add"), is_named("copy")));
    EXPECT_EQ(profile[0].grid, (Dim3{2, 1, 1}));
    EXPECT_EQ(profile[0].block, (Dim3{32, 1, 1}));
    EXPECT_EQ(profile[0].shared_bytes, 128);
    EXPECT_EQ(profile[0].registers > 0, on_gpu());
    EXPECT_EQ(profile[0].occupancy > 0, on_gpu());
    EXPECT_LE(profile[0].occupancy, 0.5) << "a multiprocessor holds at most half as many blocks as warps";
    // A sleep on a GPU may be shorter than it was asked to be.
    EXPECT_GE(profile[1].time, std::chrono::milliseconds(50));
    EXPECT_EQ(profile[2].time.count(), 0);
    EXPECT_EQ(profile[3].index, 3);
    EXPECT_EQ(profile[3].start, profile[0].time + profile[1].time);
    EXPECT_NEAR(profile[0].share + profile[1].share + profile[3].share, 1, 1e-9);
  }
}

TEST_P(Profiling, ABatchThatIsNotProfiledHasNoProfile) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  const Batch batch = batch_of(add, x, 1, 1);
  const int runs = run_until_replayed(client, batch);
  EXPECT_EQ(profile_of(client, batch).size(), 1);
  const BatchReport next = run(client, batch);
  EXPECT_TRUE(next.profile.empty() && next.replayed);
  EXPECT_EQ(contents(client, x)[0], runs + 2);
  EXPECT_TRUE(profile_of(client, Batch()).empty());
}

TEST_P(Profiling, AProfiledBatchDoesNotWaitForAnotherClients) {
  Client slow = must(gantry::connect(daemon().options(Transport::kSharedMemory)));
  Client quick = connect();
  const Kernel add = must(quick.kernel(add_spec()));
  const auto x = must(quick.buffer<int>(1));
  launch(quick, add, x, 1, 1);
  const Gate gate(slow);
  Ticket held = slow.submit(gate.batch(), {.profile = true});
  ASSERT_TRUE(eventually([&] { return gate.entered(); }));
  EXPECT_EQ(profile_of(quick, batch_of(add, x, 1, 1)).size(), 1);
  EXPECT_FALSE(held.poll());
  gate.open();
  EXPECT_OK(held.wait());
}

TEST_P(Profiling, AVeryLongBatchRunsWholeAndSaysThatItsProfileIsCut) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch;
  for (int i = 0; i < 6000; ++i) batch.launch(add, x, 1, 1);
  Ticket ticket = client.submit(batch, {.report = true, .profile = true});
  ASSERT_OK(ticket.wait());
  EXPECT_GT(ticket.report().profile.size(), 2000);
  EXPECT_THAT(ticket.report().warnings, ElementsAre(HasSubstr("left out")));
  EXPECT_EQ(contents(client, x)[0], 6000);
}

TEST_P(Profiling, ATraceNamesABatchByAllItsKernelsAndHasAProfiledOnesItems) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const Kernel nap = must(client.kernel(nap_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch = batch_of(add, x, 1, 1);
  batch.launch(nap, 2);
  batch.launch(add, x, 1, 1);
  run(client, batch);
  const ConnectOptions where = options();
  std::optional<v1::TracedBatch> profiled;
  ASSERT_TRUE(eventually([&] {
    std::atomic<bool> ended = false;
    const std::jthread tracer([&] {
      EXPECT_OK(detail::call_trace(where, std::chrono::milliseconds(200), [&](const v1::TraceResponse& part) {
        for (const v1::TracedBatch& each : part.batches()) {
          if (!each.items().empty() && each.ended_ns() != 0) profiled = each;
        }
      }));
      ended = true;
    });
    while (!ended) profile_of(client, batch);
    return profiled.has_value();
  }));
  EXPECT_EQ(profiled->kernel(), "add, nap");
  ASSERT_EQ(profiled->items_size(), 3);
  EXPECT_EQ(profiled->items(1).name(), "nap");
  const v1::ItemProfile& last = profiled->items(2).profile();
  EXPECT_GE(profiled->items(0).profile().start_ns(), profiled->resolved_ns());
  EXPECT_LE(last.start_ns() + last.time_ns(), profiled->ended_ns());
}

TEST_P(Profiling, AClientLearnsWhetherOthersHaveUsedItsDevice) {
  Client timer = connect();
  Client other = connect();
  EXPECT_TRUE(must(detail::was_disturbed(timer)));
  run(timer, Batch());
  EXPECT_FALSE(must(detail::was_disturbed(timer)));
  run(other, Batch());
  EXPECT_TRUE(must(detail::was_disturbed(timer)));
  EXPECT_FALSE(must(detail::was_disturbed(timer)));
}

}  // namespace
}  // namespace gantry::testing

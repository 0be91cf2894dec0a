#include <poll.h>

#include <thread>

#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

GANTRY_SUITE(Tickets, every_setting());

TEST_P(Tickets, BatchesRunInOrderAndAFullRingDropsNothing) {
  Client client = connect();
  const Kernel step =
      must(client.kernel({.code = "__global__ void k(unsigned* x, unsigned a) { *x = *x * 31 + a; }",
                          .entry = "k",
                          .params = {"ptr x", "u32 a"}}));
  const auto x = must(client.buffer<std::uint32_t>(1));
  std::uint32_t expected = 0;
  for (std::uint32_t i = 0; i < 2000; ++i) {
    client.submit(batch_of(step, x, i));
    expected = expected * 31 + i;
  }
  EXPECT_THAT(contents(client, x), ElementsAre(expected));
  const std::string transport =
      GetParam().transport == Transport::kGrpc ? "{transport=\"grpc\"}" : "{transport=\"shm\"}";
  EXPECT_EQ(metric("gantry_launches_total" + transport), 2000);
  EXPECT_EQ(metric("gantry_batch_duration_seconds_count" + transport), 2000);
}

TEST_P(Tickets, LongBatchesRunWholeAndTheirReportsFit) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch;
  while (batch.size() < 10'000) batch.launch(add, x, 1, 1);
  std::vector<Ticket> tickets;
  while (tickets.size() < 8) tickets.push_back(client.submit(batch, {.report = true}));
  EXPECT_THAT(contents(client, x), ElementsAre(80'000));
  for (Ticket& ticket : tickets) {
    EXPECT_OK(ticket.wait());
    EXPECT_EQ(ticket.report().launches.size(), 10'000);
  }
}

TEST_P(Tickets, EachKeepsItsOwnOutcomeInAnyOrder) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  std::vector<Ticket> tickets;
  while (tickets.size() < 600)
    tickets.push_back(client.submit(batch_of(add, x, tickets.size() % 3 == 0 ? 0.5 : 1.0, 1)));
  for (std::size_t i = tickets.size(); i-- > 0;) EXPECT_EQ(tickets[i].wait().ok(), i % 3 != 0) << i;
  EXPECT_THAT(tickets[0].wait(), FailsWith(Code::kInvalidArgument, "0.5")) << "asking again gives the same";
  EXPECT_THAT(contents(client, x), ElementsAre(400));
  EXPECT_OK(client.submit(Batch()).wait());
}

// Machines with few CPUs spin only when told to. The plaintext port gives the daemon a second, idle queue.
TEST_P(Tickets, SidesThatSpinAndSleepInTurnLoseNothing) {
  using namespace std::chrono_literals;
  start({"--no-standby", "--spin-us", "300", "--listen", "127.0.0.1:0", "--plaintext"});
  ConnectOptions spinning = options();
  spinning.spin = 300us;
  Client client = must(gantry::connect(spinning));
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.host_buffer<int>(1));
  const Batch batch = batch_of(add, x, 1, 1);
  int sent = 0;
  for (int round = 0; round < 60; ++round) {
    for (int i = 0; i < round % 4; ++i, ++sent) client.submit(batch);
    std::this_thread::sleep_for(round % 7 * 500us);
    ASSERT_OK(client.submit(batch).wait());
    ASSERT_EQ(x.span()[0], ++sent);
    if (round % 10 == 0) {
      EXPECT_TRUE(status().serving());
    }
  }
  // Nobody waits for these, and they must still go out.
  for (int i = 0; i < 20; ++i, ++sent) client.submit(batch);
  EXPECT_TRUE(eventually([&] { return std::cmp_equal(status().batches(), sent); }));
}

// A gRPC client times its warm-up by its last wait. That is here longer, shorter and the same in turn, so the
// warm-up's response comes before the batch's, after it, or not at all.
TEST_P(Tickets, ASpinningClientsRequestsGetTheirOwnAnswersAfterLongWaits) {
  ConnectOptions spinning = options();
  spinning.spin = 1s;
  Client client = must(gantry::connect(spinning));
  const Kernel nap = must(client.kernel(nap_spec()));
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  for (int round = 1; round <= 20; ++round) {
    Batch batch = batch_of(nap, 1 + round / 2 % 2);
    batch.launch(add, x, 1, 1);
    ASSERT_OK(client.submit(batch).wait());
    ASSERT_THAT(contents(client, x), ElementsAre(round));
  }
}

TEST_P(Tickets, ADescriptorWakesAnEventLoop) {
  Client client = connect();
  const Kernel nap = must(client.kernel(nap_spec()));
  for (int round = 0; round < 5; ++round) {
    Ticket ticket = client.submit(batch_of(nap, 5));
    int wakes = 0;
    for (; !ticket.poll(); ++wakes) {
      pollfd wanted{client.descriptor(), POLLIN, 0};
      ASSERT_EQ(poll(&wanted, 1, 60'000), 1);
    }
    EXPECT_LE(wakes, 2);
    EXPECT_OK(ticket.wait());
  }
}

TEST_P(Tickets, ClientsOnSeveralThreadsKeepTheirOwnResults) {
  const ConnectOptions where = options();
  std::vector<std::jthread> threads;
  while (threads.size() < 6) {
    threads.emplace_back([&where, amount = static_cast<int>(threads.size())] {
      ConnectOptions mine = where;
      mine.spin = amount % 2 * 20us;
      Client client = must(gantry::connect(mine));
      const Kernel add = must(client.kernel(add_spec()));
      const auto x = must(client.buffer<int>(1));
      for (int i = 0; i < 200; ++i) run(client, batch_of(add, x, amount, 1));
      EXPECT_THAT(contents(client, x), ElementsAre(200 * amount));
    });
  }
}

TEST_P(Tickets, OneClientsLongKernelDoesNotHoldUpAnother) {
  Client other = connect();
  const Kernel add = must(other.kernel(add_spec()));
  const auto x = must(other.buffer<int>(1));
  launch(other, add, x, 1, 1);
  Client holder = must(gantry::connect(daemon().options()));
  const Gate gate(holder);
  Ticket held = holder.submit(gate.batch());
  ASSERT_TRUE(eventually([&] { return gate.entered(); }));

  const int runs = run_until_replayed(other, batch_of(add, x, 1, 1));
  EXPECT_THAT(contents(other, x), ElementsAre(runs + 1));
  EXPECT_FALSE(held.wait_for(1ms));
  gate.open();
  EXPECT_OK(held.wait());
}

TEST_P(Tickets, OutliveTheirClientWithAnError) {
  start({"--no-standby", "--drain-ms", "0"});
  std::optional<Client> client = connect();
  const Kernel nap = must(client->kernel(nap_spec()));
  Ticket ticket = client->submit(batch_of(nap, 20'000));
  EXPECT_FALSE(ticket.wait_for(1ms));
  client.reset();
  EXPECT_THAT(ticket.wait(), FailsWith(Code::kCancelled, "destroyed"));
}

}  // namespace
}  // namespace gantry::testing

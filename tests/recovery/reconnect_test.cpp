// A client that outlives its daemon.
#include <poll.h>

#include <csignal>

#include "tests/support/published.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;

GANTRY_SUITE(Reconnection, every_setting());

TEST_P(Reconnection, KernelsComeBackWithTheirLatestCodeAndLostBuffersSaySo) {
  Client client = connect();
  const int descriptor = client.descriptor();
  const Kernel add = must(client.kernel(add_spec()));
  const Kernel nap = must(client.kernel(nap_spec()));
  ASSERT_OK(client.reload(add, "__global__ void add(int* x, int amount, int) { *x += 10 * amount; }"));
  auto x = must(client.buffer<int>(1));
  const auto host = must(client.host_buffer<int>(1));
  const Batch short_nap = batch_of(nap, 30);
  Ticket finished = client.submit(short_nap);
  launch(client, add, x, 1, 1);

  for (std::uint64_t restarts = 1; restarts <= 2; ++restarts) {
    Ticket running = client.submit(batch_of(nap, 20'000));
    daemon().process().kill(SIGKILL);
    daemon().process().wait();
    EXPECT_THAT(client.buffer<int>(1), FailsWith(Code::kUnavailable, "no daemon answers"));
    ASSERT_OK(daemon().start_again());

    Ticket again = client.submit(short_nap);
    while (!again.poll()) {
      pollfd wanted{descriptor, POLLIN, 0};
      ASSERT_EQ(poll(&wanted, 1, 60'000), 1);
    }
    EXPECT_OK(again.wait());
    EXPECT_EQ(running.wait().code(), Code::kUnavailable);
    EXPECT_EQ(client.reconnections(), restarts);

    std::array<int, 1> value{};
    for (const Status& refusal : {client.submit(batch_of(add, x, 1, 1)).wait(), client.read(x, value),
                                  client.write(x, value), client.read(host, value)})
      EXPECT_THAT(refusal, FailsWith(Code::kDataLoss, "create it again"));
    x = must(client.buffer<int>(1));
    launch(client, add, x, 2, 1);
    EXPECT_THAT(contents(client, x), ElementsAre(20));
  }
  EXPECT_OK(finished.wait());
}

TEST_P(Reconnection, AnIdleClientsFirstCallFindsTheNewDaemonUnlessItOptsOut) {
  Client client = connect();
  ConnectOptions once = options();
  once.reconnect = false;
  Client single = must(gantry::connect(once));
  ASSERT_EQ(daemon().stop(), 0);
  ASSERT_OK(daemon().start_again());
  EXPECT_OK(client.buffer<int>(1));
  for (int i = 0; i < 2; ++i) EXPECT_EQ(single.buffer<int>(1).status().code(), Code::kUnavailable);
}

TEST_P(Reconnection, APublishedBufferComesBackOnceItIsPublishedWithTheSameShapes) {
  Client publisher = connect();
  ASSERT_OK(publish_pair(publisher, 1));
  PairReader reader(connect());
  ASSERT_EQ(daemon().stop(), 0);
  ASSERT_OK(daemon().start_again());
  reader.out = must(reader.client.host_buffer<int>(2));
  EXPECT_THAT(reader.client.submit(reader.batch()).wait(),
              FailsWith(Code::kDataLoss, "nothing is published as 'pair'"));
  ASSERT_OK(publish_pair(publisher, 2, 4));
  EXPECT_THAT(reader.client.submit(reader.batch()).wait(), FailsWith(Code::kDataLoss, "other shapes"));
  ASSERT_OK(publisher.unpublish("pair"));
  ASSERT_OK(publish_pair(publisher, 3));
  EXPECT_THAT(reader.read(), ElementsAre(1, 3, 3));
  ASSERT_OK(publish_pair(publisher, 4));
  EXPECT_THAT(reader.read(), ElementsAre(2, 4, 4));
}

}  // namespace
}  // namespace gantry::testing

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
  Client submitter = connect();
  const Kernel nap = must(submitter.kernel(nap_spec()));
  ASSERT_EQ(daemon().stop(), 0);
  ASSERT_OK(daemon().start_again());
  EXPECT_OK(client.buffer<int>(1));
  // Over gRPC another thread brings the news, which the descriptor shows.
  if (GetParam().transport == Transport::kGrpc) {
    pollfd news{submitter.descriptor(), POLLIN, 0};
    ASSERT_EQ(poll(&news, 1, 60'000), 1);
  }
  EXPECT_OK(submitter.submit(batch_of(nap, 0)).wait());
  for (int i = 0; i < 2; ++i) EXPECT_EQ(single.buffer<int>(1).status().code(), Code::kUnavailable);
}

TEST_P(Reconnection, AKernelComesBackWithTheHeadersOfItsLastReload) {
  const TemporaryFolder folder = must(TemporaryFolder::create());
  const std::string source = folder.path() / "k.cu";
  ASSERT_OK(write_file(source, "#include \"k.h\"\n__global__ void k(int* x) { *x = kValue; }"));
  ASSERT_OK(write_file(folder.path() / "k.h", "constexpr int kValue = 1;"));
  Client client = connect();
  const Kernel kernel = must(client.kernel({.entry = "k", .params = {"ptr x"}, .source = source}));
  ASSERT_OK(write_file(folder.path() / "k.h", "constexpr int kValue = 2;"));
  ASSERT_OK(client.reload_source(kernel, source));
  ASSERT_EQ(daemon().stop(), 0);
  ASSERT_OK(daemon().start_again());
  const auto x = must(client.buffer<int>(1));
  launch(client, kernel, x);
  EXPECT_THAT(contents(client, x), ElementsAre(2));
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

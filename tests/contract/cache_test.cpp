#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;

GANTRY_SUITE(Cache, every_setting());

constexpr std::string_view kSubtract = "__global__ void add(int* x, int amount, int n) { x[0] -= amount; }";

TEST_P(Cache, IsKeyedByContentAndNotByName) {
  Client client = connect();
  const auto out = must(client.buffer<int>(1));
  const auto resolve = [&](const std::string& name, const std::string& option, const std::string& header,
                           int expected) {
    const Kernel kernel =
        must(client.kernel({.code = "#include \"h.h\"\n__global__ void k(int* out) { *out = A + B; }",
                            .entry = "k",
                            .params = {"ptr out"},
                            .options = {option},
                            .headers = {{"h.h", header}},
                            .name = name}));
    const Resolution resolved = launch(client, kernel, out).resolved;
    EXPECT_THAT(contents(client, out), ElementsAre(expected));
    return resolved;
  };
  EXPECT_EQ(resolve("one", "-DA=1", "#define B 10", 11), Resolution::kCompiled);
  EXPECT_EQ(resolve("one", "-DA=2", "#define B 10", 12), Resolution::kCompiled);
  EXPECT_EQ(resolve("one", "-DA=1", "#define B 20", 21), Resolution::kCompiled);
  EXPECT_EQ(resolve("other", "-DA=1", "#define B 10", 11), Resolution::kCache);
}

TEST_P(Cache, CompilesAKeyOnceHoweverManyClientsAskAtOnce) {
  std::vector<Client> clients;
  std::vector<Kernel> kernels;
  std::vector<Ticket> tickets;
  while (clients.size() < 6) kernels.push_back(must(clients.emplace_back(connect()).kernel(add_spec())));
  while (tickets.size() < 6)
    tickets.push_back(clients[tickets.size()].submit(batch_of(kernels[tickets.size()], nullptr, 0, 0)));
  for (Ticket& ticket : tickets) EXPECT_OK(ticket.wait());
  EXPECT_EQ(status().compiles(), 1);
  EXPECT_EQ(resolutions(Resolution::kCompiled), 1);
  EXPECT_EQ(resolutions(Resolution::kCache), 5);
}

TEST_P(Cache, OneClientsCompilesDoNotHoldUpAnother) {
  start({"--no-standby", "--compilers", "2", "--drain-ms", "0"});
  Client slow = connect();
  // Each of its variants keeps the preprocessor busy far longer than the test runs.
  std::map<std::string, std::string> headers{{"h40.h", ""}};
  for (int i = 0; i < 40; ++i)
    headers[fmt::format("h{}.h", i)] = fmt::format("#include \"h{0}.h\"\n#include \"h{0}.h\"\n", i + 1);
  const Kernel stuck = must(slow.kernel({.code = "#include \"h0.h\"\n__global__ void k() {}",
                                         .entry = "k",
                                         .params = {"const i32 K"},
                                         .headers = headers}));
  Batch ladder;
  for (int k = 0; k < 4; ++k) ladder.launch(stuck, k);
  Ticket waiting = slow.submit(ladder);
  ASSERT_TRUE(eventually([&] { return status().compiles() > 0; }));

  Client other = connect();
  const Kernel add = must(other.kernel(add_spec()));
  const auto x = must(other.buffer<int>(1));
  EXPECT_EQ(launch(other, add, x, 5, 1).resolved, Resolution::kCompiled);
  EXPECT_THAT(contents(other, x), ElementsAre(5));
  EXPECT_FALSE(waiting.poll());
}

TEST_P(Cache, EvictionAdvancesTheEpochAndSparesOtherKernels) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const Kernel echo = must(client.kernel(echo_hints_spec()));
  const auto x = must(client.buffer<int>(2));
  const Batch adding = batch_of(add, x, 1, 1);
  run_until_replayed(client, adding);
  launch(client, echo, x, x, 1);
  launch(client, echo, x, x, 2);

  EXPECT_EQ(must(client.evict(echo)), 2);
  EXPECT_EQ(metric("gantry_cache_epoch"), 1);
  EXPECT_EQ(status().variants(), 1);
  const BatchReport untouched = run(client, adding);
  EXPECT_EQ(untouched.launches.at(0).resolved, Resolution::kCache);
  EXPECT_TRUE(untouched.replayed) << "it keeps its graph";
  EXPECT_EQ(run(client, adding).launches.at(0).resolved, Resolution::kSite);
  EXPECT_THAT(launch(client, echo, x, x, 2).resolved, AnyOf(Resolution::kCompiled, Resolution::kDisk));
  EXPECT_THAT(contents(client, x), ElementsAre(16, 2));
}

TEST_P(Cache, IsListedEvictedByNameAndCleared) {
  {
    Client client = connect();
    const Kernel echo = must(client.kernel(echo_hints_spec()));
    const auto x = must(client.buffer<int>(2));
    launch(client, echo, x, x, 4);
    launch(client, must(client.kernel(add_spec())), x, 1, 1);
  }
  const auto listed = must(detail::list_kernels(options()));
  ASSERT_EQ(listed.kernels_size(), 2);
  EXPECT_EQ(listed.kernels(1).name(), "echo_hints");
  EXPECT_EQ(listed.kernels(1).variants(0).hints().at("n"), 4);
  EXPECT_THAT(detail::evict_by_name(options(), "absent"), FailsWith(Code::kNotFound, "absent"));
  EXPECT_EQ(must(detail::evict_by_name(options(), "add")).evicted(), 1);
  const auto cleared = must(detail::clear_cache(options()));
  EXPECT_EQ(cleared.evicted(), 1);
  EXPECT_EQ(cleared.epoch(), 2);
  EXPECT_EQ(must(detail::list_kernels(options())).kernels_size(), 0);
}

TEST_P(Cache, ClearingIsSafeWhileWorkIsInFlight) {
  Client client = connect();
  const Kernel nap = must(client.kernel(nap_spec()));
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch;
  batch.launch(nap, 10);
  batch.launch(add, x, 1, 1);
  int runs = run_until_replayed(client, batch);
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 5; ++i, ++runs) client.submit(batch);
    must(detail::clear_cache(options()));
  }
  EXPECT_THAT(contents(client, x), ElementsAre(runs));
}

TEST_P(Cache, AReloadTakesEffectInOrderAndForOneHandleOnly) {
  Client client = connect();
  const Kernel nap = must(client.kernel(nap_spec()));
  const Kernel add = must(client.kernel(add_spec()));
  const Kernel twin = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  const Batch batch = batch_of(add, x, 100, 1);
  const int runs = run_until_replayed(client, batch);
  client.submit(batch_of(nap, 20));
  for (int i = 0; i < 50; ++i) client.submit(batch);

  ASSERT_OK(client.reload(add, kSubtract));
  EXPECT_EQ(detail::last_epoch(client), 1);
  EXPECT_EQ(run(client, batch).launches.at(0).resolved, Resolution::kCache) << "compiled before the switch";
  launch(client, twin, x, 1, 1);
  EXPECT_THAT(contents(client, x), ElementsAre((runs + 50 - 1) * 100 + 1));
}

TEST_P(Cache, AReloadThatDoesNotCompileLeavesTheOldCode) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  const std::string broken = "__global__ void add(int* x, int amount, int n) { misspelt; }";
  EXPECT_THAT(client.reload(add, broken), FailsWith(Code::kInvalidArgument, "misspelt"))
      << "before any launch";
  launch(client, add, x, 1, 1);
  EXPECT_THAT(client.reload(add, broken), FailsWith(Code::kInvalidArgument, "misspelt"));
  EXPECT_EQ(launch(client, add, x, 1, 1).resolved, Resolution::kSite);
  EXPECT_THAT(contents(client, x), ElementsAre(2));
}

}  // namespace
}  // namespace gantry::testing

// What becomes of compiles, and of their temporary folders, when a client, a compiler or the daemon dies.
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "server/supervisor/code/compiler_pool.h"
#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

namespace fs = std::filesystem;

constexpr int kMany = 1000;

class QueuedCompiles : public CacheTest {
 protected:
  // A client whose one batch waits for kMany variants of mark_spec(), with the values from 0 on.
  struct Greedy {
    explicit Greedy(const ConnectOptions& options)
        : client(must(gantry::connect(options))), kernel(must(client.kernel(mark_spec()))) {
      Batch batch;
      for (int value = 0; value < kMany; ++value) batch.launch(kernel, nullptr, value);
      static_cast<void>(client.specialize(batch));
    }

    Client client;
    Kernel kernel;
  };

  std::optional<Greedy> start_with_a_long_queue() {
    restart({"--compilers=2"});
    std::optional<Greedy> greedy(options());
    EXPECT_TRUE(eventually([&] { return queued() + static_cast<double>(status().compiles()) >= kMany; }));
    return greedy;
  }

  double queued() { return metric("gantry_queued_compiles"); }

  // `compiled_before` is the number of compiles that had run when the client left.
  void expect_the_queue_to_be_dropped(std::uint64_t compiled_before = 0) {
    EXPECT_TRUE(eventually([&] { return queued() == 0; }));
    EXPECT_LT(status().compiles() - compiled_before, kMany / 10);
    EXPECT_EQ(metric("gantry_compile_failures_total"), 0);
  }
};

INSTANTIATE_TEST_SUITE_P(, QueuedCompiles, each_device(), ::testing::PrintToStringParamName());

TEST_P(QueuedCompiles, OfAClientThatLeavesAreDroppedAndCanBeAskedForAgain) {
  auto greedy = start_with_a_long_queue();
  Client bystander = connect();
  const Kernel same = must(bystander.kernel(mark_spec()));
  greedy.reset();
  expect_the_queue_to_be_dropped();
  EXPECT_EQ(mark(kMany - 1), Resolution::kCompiled);
  EXPECT_EQ(status().worker_restarts(), 0);
}

TEST_P(QueuedCompiles, ThatOtherClientsWaitForOutliveTheClientThatAskedFirst) {
  auto greedy = start_with_a_long_queue();
  ConnectOptions apart = options();
  apart.own_domain = true;
  std::array clients{connect(), must(gantry::connect(apart))};
  std::vector<std::tuple<Kernel, Buffer<int>, int, Ticket>> waiting;
  for (Client& client : clients) {
    Kernel kernel = must(client.kernel(mark_spec()));
    Buffer<int> out = must(client.buffer<int>(1));
    const int value = kMany - 1 - static_cast<int>(waiting.size());
    Ticket ticket = client.submit(batch_of(kernel, out, value));
    waiting.emplace_back(std::move(kernel), std::move(out), value, std::move(ticket));
  }
  const auto misses = [&] { return must(detail::explain_kernel(options(), "mark")).total_misses(); };
  ASSERT_TRUE(eventually([&] { return misses() >= kMany + clients.size(); }));
  // Starting the second domain takes a while on a GPU.
  const std::uint64_t compiled_before = status().compiles();
  ASSERT_GT(queued(), kMany / 5);
  greedy.reset();
  for (std::size_t i = 0; i < clients.size(); ++i) {
    auto& [kernel, out, value, ticket] = waiting[i];
    ASSERT_OK(ticket.wait());
    EXPECT_EQ(contents(clients[i], out), std::vector{value});
  }
  expect_the_queue_to_be_dropped(compiled_before);
}

TEST_P(QueuedCompiles, OfAClientThatLeavesWhileItHasNoWorkerAreDropped) {
  auto greedy = start_with_a_long_queue();
  const auto worker = static_cast<pid_t>(status().domains(0).worker_pid());
  ASSERT_EQ(kill(worker, SIGSTOP), 0);
  // The client's destructors may wait for the worker.
  std::jthread leaving([&] { greedy.reset(); });
  ASSERT_EQ(kill(worker, SIGKILL), 0);
  leaving.join();
  expect_the_queue_to_be_dropped();
}

class ScratchFolders : public CacheTest {
 protected:
  fs::path temporary() const { return path("temporary"); }

  // Only the daemon gets the folder as its TMPDIR.
  void start_again_in_temporary() {
    const std::string before = fs::temp_directory_path();
    fs::create_directory(temporary());
    setenv("TMPDIR", temporary().c_str(), 1);
    const Status started = daemon().start_again();
    setenv("TMPDIR", before.c_str(), 1);
    ASSERT_OK(started);
  }

  void start_in_temporary(const std::vector<std::string>& flags = {}) {
    restart(flags);
    ASSERT_EQ(daemon().stop(), 0);
    start_again_in_temporary();
  }

  // Gives the ticket once the compiler is at work. The header includes itself 2^60 times.
  Ticket start_endless_compile(Client& client) {
    kernel_ = must(client.kernel(
        {.code = "#include \"twice.h\"",
         .entry = "k",
         .headers = {
             {"twice.h", "#if __INCLUDE_LEVEL__ < 60\n#include <twice.h>\n#include <twice.h>\n#endif"}}}));
    Ticket ticket = client.submit(batch_of(*kernel_));
    EXPECT_TRUE(eventually([&] {
      std::error_code vanished;
      return std::ranges::any_of(fs::directory_iterator(temporary()), [&](const fs::directory_entry& folder) {
        return fs::exists(folder.path() / "gantry-compile-scratch/gantry-headers/gantry-source.cu", vanished);
      });
    }));
    return ticket;
  }

  bool becomes_empty() const {
    return eventually([&] { return fs::is_empty(temporary()); });
  }

 private:
  std::optional<Kernel> kernel_;
};

INSTANTIATE_TEST_SUITE_P(, ScratchFolders, ::testing::Values(Setting{"host", Transport::kSharedMemory}),
                         ::testing::PrintToStringParamName());

TEST_P(ScratchFolders, GoWithACompileThatPassesItsTimeLimit) {
  start_in_temporary({"--max-compile-ms=3000"});
  Client client = connect();
  EXPECT_THAT(start_endless_compile(client).wait(), FailsWith(Code::kResourceExhausted, "--max-compile-ms"));
  EXPECT_TRUE(becomes_empty());
}

TEST_P(ScratchFolders, GoWithACompilerThatIsKilledAndWithADaemonThatStops) {
  start_in_temporary();
  Client client = connect();
  Ticket ticket = start_endless_compile(client);
  std::istringstream children(
      must(read_file(fmt::format("/proc/{0}/task/{0}/children", daemon().process().pid()))));
  for (pid_t child = 0; children >> child;) {
    if (must(read_file(fmt::format("/proc/{}/comm", child))) == "gantry-compiler\n") kill(child, SIGKILL);
  }
  EXPECT_THAT(ticket.wait(), FailsWith(Code::kInternal, "SIGKILL"));
  EXPECT_TRUE(becomes_empty());
  ticket = start_endless_compile(client);
  // A second signal ends the wait for the client's batch.
  daemon().process().kill(SIGINT);
  EXPECT_EQ(daemon().stop(), 0);
  EXPECT_TRUE(fs::is_empty(temporary()));
}

TEST_P(ScratchFolders, OfAKilledDaemonAreRemovedByTheNextAndNoOthersAre) {
  start_in_temporary();
  Client client = connect();
  const Ticket ticket = start_endless_compile(client);
  const fs::path abandoned = fs::directory_iterator(temporary())->path();
  daemon().process().kill(SIGKILL);
  daemon().process().wait();
  ASSERT_TRUE(fs::exists(abandoned));

  const auto in_use = must(supervisor::ScratchFolder::create());
  const fs::path of_a_live_daemon = temporary() / "gantry-living";
  fs::rename(in_use.path().parent_path(), of_a_live_daemon);
  const fs::path of_the_user = temporary() / "gantry-server";
  fs::create_directory(of_the_user);
  start_again_in_temporary();
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_TRUE(fs::exists(of_a_live_daemon));
  EXPECT_TRUE(fs::exists(of_the_user));
}

TEST_P(ScratchFolders, ThatCannotBeMadeAreNamedAndTheNextLaunchCompiles) {
  start_in_temporary();
  ASSERT_TRUE(becomes_empty());
  fs::remove(temporary());
  Client client = connect();
  const Kernel kernel = must(client.kernel(mark_spec()));
  const auto out = must(client.buffer<int>(1));
  EXPECT_THAT(client.submit(batch_of(kernel, out, 3)).wait().message(),
              ::testing::HasSubstr(temporary().string() + " (TMPDIR)"));
  fs::create_directory(temporary());
  EXPECT_EQ(launch(client, kernel, out, 3).resolved, Resolution::kCompiled);
}

}  // namespace
}  // namespace gantry::testing

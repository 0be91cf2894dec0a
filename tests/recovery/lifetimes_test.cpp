// The ends of clients, of the daemon, and of its ability to start workers.
#include <csignal>

#include "common/batch_writer.h"
#include "common/text.h"
#include "tests/recovery/counter.h"
#include "tests/support/footprint.h"
#include "tests/support/published.h"
#include "tests/support/raw_client.h"
#include "tests/support/raw_grpc.h"

namespace gantry::testing {
namespace {

GANTRY_SUITE(Lifetimes, every_setting());

// Gets as far as `stage`, and then its sockets close with no goodbye, as when its process is killed.
void die_early(const std::string& runtime_dir, int stage) {
  RawClient client(runtime_dir);
  if (stage == 0) return;
  ASSERT_OK(client.hello());
  v1::AttachRequest request;
  request.mutable_create_buffer()->set_size(4096);
  request.mutable_create_buffer()->set_host(stage % 2 == 0);
  wire::BatchWriter writer;
  ASSERT_OK(writer.add_fill({must(client.call(request)).buffer().handle(), 0}, 4096, bytes_of("x")));
  for (int i = 0; i < stage; ++i) client.ring->try_submit(writer.bytes(), wire::kReport, 0, 0);

  const std::string message = request.SerializeAsString();
  const std::string frame = std::string{static_cast<char>(message.size()), 0, 0, 0} + message;
  // A request that is half written, one that is never answered, a slot that is never published.
  if (stage == 2) send(client.control_socket(), frame.data(), frame.size() - 1, MSG_NOSIGNAL);
  if (stage == 3 || stage == 4) send(client.control_socket(), frame.data(), frame.size(), MSG_NOSIGNAL);
  if (stage == 5) client.requests().submitted += 7;
}

TEST_P(Lifetimes, AThousandClientsThatEndAtAnyMomentLeakNothing) {
  const auto come_and_go = [&](int count) {
    for (int i = 0; i < count; ++i) {
      if (GetParam().transport != Transport::kGrpc) {
        die_early(options().runtime_dir, i % 6);
        continue;
      }
      std::optional<Client> client = connect();
      const Kernel add = must(client->kernel(add_spec()));
      const auto x = must(client->host_buffer<int>(1024));
      for (int k = 0; k < i % 4; ++k) client->submit(batch_of(add, x, 1, 1));
      client.reset();
    }
    ASSERT_TRUE(
        eventually([&] { return status().domains(0).clients() == 0 && status().buffer_bytes() == 0; }));
  };
  const pid_t supervisor = daemon().process().pid();
  come_and_go(100);
  ASSERT_TRUE(eventually([&] { return proc::children_of(supervisor).size() == 1; }))
      << "no compiler is running";
  const Footprint before = footprint_of_family(supervisor);
  come_and_go(1000);
  Footprint after;
  EXPECT_TRUE(eventually([&] { return (after = footprint_of_family(supervisor)).no_larger_than(before); }))
      << before << " became " << after;
  EXPECT_EQ(status().worker_restarts(), 0);
}

TEST_P(Lifetimes, AKilledDaemonTakesItsChildrenAndNeedsNoCleanUp) {
  const TemporaryFolder folder = must(TemporaryFolder::create());
  const ConnectOptions where{.runtime_dir = folder.path() / "run", .transport = GetParam().transport};
  const auto start_daemon = [&] {
    Process process =
        must(Process::spawn({beside_this_program("gantryd"), "--ignore-environment", "--device",
                             GetParam().device, "--runtime-dir", where.runtime_dir, "--no-disk-cache"}));
    EXPECT_TRUE(eventually([&] {
      const auto status = detail::get_status(where);
      return status.ok() && status->standby_ready() && status->serving();
    }));
    return process;
  };
  Process process = start_daemon();
  Client client = must(gantry::connect(where));
  const Kernel nap = must(client.kernel(nap_spec()));
  launch(client, nap, 0);
  // The compiler is reaped only after the client has its answer.
  std::vector<pid_t> children;
  EXPECT_TRUE(eventually([&] { return (children = proc::children_of(process.pid())).size() == 2; }));
  Ticket ticket = client.submit(batch_of(nap, 20'000));

  process.kill(SIGKILL);
  process.wait();
  EXPECT_EQ(ticket.wait().code(), Code::kUnavailable);
  EXPECT_EQ(client.buffer<int>(1).status().code(), Code::kUnavailable);
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(children, proc::is_running); }));
  process = start_daemon();
  EXPECT_OK(Counter(must(gantry::connect(where))).count());
}

TEST_P(Lifetimes, SigtermLetsSubmittedBatchesFinish) {
  Counter counter(connect());
  const Kernel nap = must(counter.client.kernel(nap_spec()));
  const auto out = must(counter.client.host_buffer<int>(1));
  Batch batch = batch_of(nap, 50);
  batch.launch(counter.add, counter.x, 1, 1);
  batch.copy(counter.x, out);
  std::vector<Ticket> tickets;
  while (tickets.size() < 5) tickets.push_back(counter.client.submit(batch));
  // Once this is answered, the daemon has everything before it.
  const auto barrier = must(counter.client.buffer<int>(1));

  EXPECT_EQ(daemon().stop(), 0);
  for (Ticket& ticket : tickets) EXPECT_OK(ticket.wait());
  EXPECT_EQ(out.span()[0], 5);
  EXPECT_EQ(counter.count().code(), Code::kUnavailable);
}

// A copy of the daemon, whose worker program can be taken away.
struct Fragile {
  explicit Fragile(const Setting& setting)
      : where{.runtime_dir = folder.path() / "run", .transport = setting.transport} {
    std::filesystem::create_directory(bin);
    std::filesystem::create_directory_symlink(beside_this_program("../lib"), folder.path() / "lib");
    std::filesystem::copy(beside_this_program("gantryd"), bin);
    for (const char* name : {"gantry-compiler", "gantry-worker"})
      std::filesystem::create_symlink(beside_this_program(name), bin / name);
    process = must(Process::spawn({bin / "gantryd", "--ignore-environment", "--device", setting.device,
                                   "--runtime-dir", where.runtime_dir, "--no-standby", "--no-disk-cache"}));
    EXPECT_TRUE(eventually([&] { return serving(); }));
  }

  bool serving() const {
    const auto status = detail::get_status(where);
    return status.ok() && status->serving();
  }
  void take_worker_away() const { std::filesystem::rename(bin / "gantry-worker", bin / "away"); }
  void put_worker_back() const { std::filesystem::rename(bin / "away", bin / "gantry-worker"); }

  TemporaryFolder folder = must(TemporaryFolder::create());
  std::filesystem::path bin = folder.path() / "bin";
  ConnectOptions where;
  Process process;
};

TEST_P(Lifetimes, AReaderCatchesUpOnWhatWasPublishedWhileItHadNoWorker) {
  const Fragile fragile(GetParam());
  Client publisher = must(gantry::connect(fragile.where));
  ASSERT_OK(publish_pair(publisher, 1));
  ConnectOptions apart = fragile.where;
  apart.own_domain = true;
  PairReader reader(must(gantry::connect(apart)));
  const Kernel trap = must(reader.client.kernel(trap_spec()));

  fragile.take_worker_away();
  EXPECT_EQ(reader.client.submit(batch_of(trap, true)).wait().code(), Code::kAborted);
  EXPECT_THAT(publish_pair(publisher, 2), FailsWith(Code::kUnavailable, "it is published, but"));
  fragile.put_worker_back();
  ASSERT_TRUE(eventually([&] {
    Ticket ticket = reader.client.submit(reader.batch());
    return ticket.wait().ok() && ticket.generation(reader.pair) == 2;
  }));
  EXPECT_THAT(reader.out.span(), ::testing::ElementsAre(2, 2));
}

TEST_P(Lifetimes, HealthLeavesServingWhileNoWorkerCanStartAndReturns) {
  const Fragile fragile(GetParam());
  const ConnectOptions& where = fragile.where;
  Counter counter(must(gantry::connect(where)));
  ASSERT_OK(counter.count());

  fragile.take_worker_away();
  EXPECT_EQ(counter.fault().code(), Code::kAborted);
  EXPECT_FALSE(fragile.serving());
  EXPECT_EQ(health_of(where), kNotServing);
  EXPECT_THAT(counter.count(), FailsWith(Code::kAborted, "no worker can start"));
  EXPECT_THAT(counter.client.buffer<int>(1), FailsWith(Code::kUnavailable, "no worker can start"));
  EXPECT_THAT(gantry::connect(where), FailsWith(Code::kUnavailable, "no worker can start"));

  fragile.put_worker_back();
  ASSERT_TRUE(eventually([&] { return fragile.serving(); }));
  EXPECT_EQ(health_of(where), kServing);
  EXPECT_OK(counter.count());
  EXPECT_EQ(counter.value(), 2);
}

}  // namespace
}  // namespace gantry::testing

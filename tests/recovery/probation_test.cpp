#include <list>
#include <thread>

#include "tests/recovery/counter.h"

namespace gantry::testing {
namespace {

GANTRY_SUITE(Probation, each_device());

std::uint64_t clients_in(const v1::GetStatusResponse& status, std::string_view kind) {
  std::uint64_t clients = 0;
  for (const v1::DomainInfo& domain : status.domains())
    clients += domain.kind() == kind ? domain.clients() : 0;
  return clients;
}

// Always has a batch in flight, and counts those that are aborted.
class Busy {
 public:
  explicit Busy(Client client) : counter_(std::move(client)), nap_(must(counter_.client.kernel(nap_spec()))) {
    launch(counter_.client, nap_, 0);
    thread_ = std::jthread([this](const std::stop_token& stop) {
      Batch batch = batch_of(nap_, 20);
      batch.launch(counter_.add, counter_.x, 1, 1);
      while (!stop.stop_requested()) ++(counter_.client.submit(batch).wait().ok() ? finished : aborted);
      // An aborted batch may have counted, but nothing counts twice.
      EXPECT_GE(counter_.value(), finished);
      EXPECT_LE(counter_.value(), finished + aborted);
    });
  }

  std::atomic<int> finished = 0;
  std::atomic<int> aborted = 0;

 private:
  Counter counter_;
  Kernel nap_;
  std::jthread thread_;
};

// A client whose faults the worker cannot trace to it. On a GPU a trap is such a fault, and on the host
// device a kernel that ends the process is.
struct Saboteur : Counter {
  explicit Saboteur(Client connected) : Counter(std::move(connected)) {
    if (client.device().kind != "host") return;
    EXPECT_OK(client.reload(
        trap, R"(extern "C" void _exit(int); __global__ void trap(bool now) { if (now) _exit(3); })"));
  }
};

TEST_P(Probation, IsolatesOnlyTheClientThatFaultsAlone) {
  start();
  std::list<Busy> innocents;
  while (innocents.size() < 2) innocents.emplace_back(connect());
  Saboteur culprit(connect());
  while (innocents.size() < 4) innocents.emplace_back(connect());
  const auto let_everyone_work = [&] {
    for (Busy& busy : innocents) {
      const int before = busy.finished;
      ASSERT_TRUE(eventually([&] { return busy.finished > before; }));
    }
  };

  int faults = 0;
  for (; faults < 12 && clients_in(status(), "isolated") == 0; ++faults) {
    let_everyone_work();
    EXPECT_EQ(culprit.fault().code(), Code::kAborted);
    EXPECT_OK(culprit.count());
  }
  EXPECT_GE(faults, 2) << "one fault proves nothing";
  EXPECT_TRUE(eventually([&] { return clients_in(status(), "shared") == 4; }));
  EXPECT_EQ(clients_in(status(), "isolated"), 1);
  EXPECT_EQ(culprit.value(), faults);

  let_everyone_work();
  std::vector<int> aborted;
  for (const Busy& busy : innocents) aborted.push_back(busy.aborted);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(culprit.fault().code(), Code::kAborted);
  let_everyone_work();
  for (std::size_t i = 0; const Busy& busy : innocents) EXPECT_EQ(busy.aborted, aborted[i++]);
}

TEST_P(Probation, SparesTheOthersWhenTheCulpritIsKnown) {
  start();
  const Busy innocent(connect());
  Client culprit = connect();
  const Kernel insist = must(culprit.kernel(
      {.code = "__global__ void insist(int n) { assert(n < 3); }", .entry = "insist", .params = {"i32 n"}}));
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(culprit.submit(batch_of(insist, 5)).wait().code(), Code::kAborted);
    EXPECT_EQ(clients_in(status(), "probation"), 0);
  }
  EXPECT_TRUE(eventually([&] { return clients_in(status(), "isolated") == 1; }));
  EXPECT_EQ(clients_in(status(), "shared"), 1);
}

TEST_P(Probation, EndsWhenTheFaultsStop) {
  start({"--probation-ms", on_gpu() ? "6000" : "2000"});
  const Busy innocent(connect());
  Saboteur culprit(connect());
  ASSERT_TRUE(
      eventually([&] { return culprit.fault().code() == Code::kAborted && status().domains_size() > 1; }));
  if (clients_in(status(), "isolated") > 0) GTEST_SKIP() << "the other client was between batches at a fault";
  EXPECT_TRUE(eventually([&] { return status().domains_size() == 1; }));
  EXPECT_EQ(clients_in(status(), "shared"), 2);
  EXPECT_OK(culprit.count());
}

TEST_P(Probation, AClientCanHaveItsOwnDomainUpToTheCap) {
  start({"--no-standby", "--max-domains", "2"});
  ConnectOptions alone = options();
  alone.own_domain = true;
  Counter shared(connect());
  const std::uint64_t compiles = status().compiles();
  const std::uint32_t shared_worker = status().domains(0).worker_pid();
  {
    Counter own(must(gantry::connect(alone)));
    EXPECT_EQ(status().compiles(), compiles) << "an identity's domains share compiled code";
    EXPECT_THAT(gantry::connect(alone), FailsWith(Code::kResourceExhausted, "--max-domains"));
    EXPECT_EQ(own.fault().code(), Code::kAborted);
    EXPECT_EQ(status().domains(0).worker_pid(), shared_worker);
    EXPECT_OK(own.count());
  }
  EXPECT_TRUE(eventually([&] { return status().domains_size() == 1; }));
  EXPECT_OK(gantry::connect(alone));
}

}  // namespace
}  // namespace gantry::testing

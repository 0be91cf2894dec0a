#include <csignal>
#include <numeric>

#include "tests/recovery/counter.h"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

GANTRY_SUITE(Faults, every_setting());

void kill_worker(const v1::GetStatusResponse& status) {
  ASSERT_NE(status.domains(0).worker_pid(), 0);
  kill(static_cast<pid_t>(status.domains(0).worker_pid()), SIGKILL);
}

TEST_P(Faults, AWorkerThatSticksWhileIdleIsReplacedUnasked) {
  start({"--max-batch-ms", "6000"});
  Counter counter(connect());
  EXPECT_OK(counter.count());
  kill(static_cast<pid_t>(status().domains(0).worker_pid()), SIGSTOP);
  ASSERT_TRUE(eventually([&] { return status().worker_restarts() == 1; }));
  EXPECT_THAT(daemon().log(), ::testing::HasSubstr("it was stuck"));
  EXPECT_OK(counter.count());
  EXPECT_EQ(counter.value(), 2);
}

TEST_P(Faults, ADaemonThatWasPausedWholeKeepsItsWorker) {
  start({"--no-standby", "--max-batch-ms", "1000"});
  Counter counter(connect());
  const std::array both{daemon().process().pid(), static_cast<pid_t>(status().domains(0).worker_pid())};
  for (const pid_t process : both) kill(process, SIGSTOP);
  std::this_thread::sleep_for(3500ms);
  for (const pid_t process : both) {
    kill(process, SIGCONT);
    std::this_thread::sleep_for(100ms);
  }
  EXPECT_OK(counter.count());
  EXPECT_EQ(status().worker_restarts(), 0);
}

// It traps the first time only, and late enough for the worker to have taken the batches behind it.
KernelSpec trap_once_spec() {
  return {.code = R"(__global__ void k(volatile int* tries) {
                       *tries = *tries + 1;
                       __threadfence_system();
                       for (int i = 0; i < 500 && *tries == 1; ++i) __nanosleep(1000000);
                       if (*tries == 1) __trap();
                     })",
          .entry = "k",
          .params = {"ptr tries"}};
}

TEST_P(Faults, LoseNoBufferAddressHandleOrCompiledCode) {
  start({"--no-disk-cache", "--probation-ms", "1"});
  Counter bystander(connect());
  const Kernel link = must(bystander.client.kernel({.code = R"(__global__ void k(int** slot, int* target) {
        if (target != nullptr) *slot = target; else ++**slot;
      })",
                                                    .entry = "k",
                                                    .params = {"ptr slot", "ptr target"}}));
  const auto slot = must(bystander.client.buffer<std::uint64_t>(1));
  const auto host = must(bystander.client.host_buffer<int>(1));
  std::vector<int> values(1 << 20);
  std::iota(values.begin(), values.end(), 0);
  const auto large = must(bystander.client.buffer<int>(values.size()));
  ASSERT_OK(bystander.client.write(large, values));
  launch(bystander.client, link, slot, bystander.x);

  Counter culprit(connect());
  const Kernel crash = must(culprit.client.kernel({.code = R"(__global__ void k(int* null, int how) {
        if (how == 1) __trap();
        assert(how != 2);
        if (how == 3) *null = 1;
      })",
                                                   .entry = "k",
                                                   .params = {"ptr null", "i32 how"}}));
  launch(culprit.client, crash, nullptr, 0);
  const std::uint64_t compiles = status().compiles();

  for (int how = 1; how <= 4; ++how) {
    ASSERT_TRUE(eventually([&] { return status().standby_ready(); }));
    if (how == 4) {
      kill_worker(status());
      ASSERT_TRUE(eventually([&] { return status().worker_restarts() == 4; }));
    } else {
      EXPECT_THAT(culprit.client.submit(batch_of(crash, nullptr, how)).wait(),
                  FailsWith(Code::kAborted, "may have partly run"));
    }
    // This goes through the address that was stored before the fault.
    Batch batch = batch_of(link, slot, nullptr);
    batch.copy(bystander.x, host);
    run(bystander.client, batch);
    EXPECT_THAT(host.span(), ElementsAre(how));
    EXPECT_OK(culprit.count());
  }
  EXPECT_TRUE(contents(bystander.client, large) == values);
  EXPECT_EQ(culprit.value(), 4);
  EXPECT_EQ(status().compiles(), compiles);
  EXPECT_EQ(metric("gantry_worker_restarts_total"), 4);
  EXPECT_EQ(metric("gantry_aborted_batches_total"), 3);
}

TEST_P(Faults, BatchesBehindAnAbortFailUntilTheClientHasSeenIt) {
  Counter counter(connect());
  Ticket before = counter.client.submit(counter.step());
  Batch half = counter.step();
  half.launch(counter.trap, true);
  half.launch(counter.add, counter.x, 100, 1);
  Ticket aborted = counter.client.submit(half);
  Ticket behind = counter.client.submit(counter.step());
  EXPECT_EQ(counter.value(), 2) << "reading is not seeing the abort";
  Ticket later = counter.client.submit(counter.step());

  EXPECT_OK(before.wait());
  EXPECT_THAT(later.wait(), FailsWith(Code::kAborted, "did not run"));
  EXPECT_THAT(behind.wait(), FailsWith(Code::kAborted, "did not run"));
  EXPECT_THAT(aborted.wait(), FailsWith(Code::kAborted, "may have partly run"));
  EXPECT_OK(counter.count());
  EXPECT_EQ(counter.value(), 3);
}

TEST_P(Faults, ABatchMarkedSafeIsRetriedAndThoseBehindItRunOnce) {
  Counter counter(connect());
  const Kernel flaky = must(counter.client.kernel(trap_once_spec()));
  const auto tries = must(counter.client.buffer<int>(1));
  Ticket retried = counter.client.submit(batch_of(flaky, tries), {.safe_to_retry = true});
  Ticket behind = counter.client.submit(counter.step());
  EXPECT_OK(retried.wait());
  EXPECT_OK(behind.wait());
  EXPECT_THAT(contents(counter.client, tries), ElementsAre(2));
  EXPECT_EQ(counter.value(), 1);
}

TEST_P(Faults, BatchesThatAreTakenAgainRunTheCodeFromBeforeALaterReload) {
  Counter counter(connect());
  const Kernel flaky = must(counter.client.kernel(trap_once_spec()));
  const auto tries = must(counter.client.buffer<int>(1));
  // Loaded ahead, so that the reload has nothing to wait for.
  KernelSpec times_100 = add_spec();
  times_100.code = "__global__ void add(int* x, int amount, int) { *x += 100 * amount; }";
  const Kernel ahead = must(counter.client.kernel(times_100));
  launch(counter.client, ahead, counter.x, 0, 1);

  Ticket retried = counter.client.submit(batch_of(flaky, tries), {.safe_to_retry = true});
  Ticket behind = counter.client.submit(counter.step());
  ASSERT_OK(counter.client.reload(counter.add, times_100.code));
  EXPECT_OK(retried.wait());
  EXPECT_OK(behind.wait());
  EXPECT_OK(counter.count());
  EXPECT_EQ(counter.value(), 101);
}

TEST_P(Faults, RepliesThatADeadWorkerLeftDoNotBlockARetry) {
  Counter counter(connect());
  const Kernel flaky = must(counter.client.kernel(trap_once_spec()));
  const auto tries = must(counter.client.buffer<int>(1));
  // Their reports fill the reply ring while the first batch runs.
  Batch wordy;
  for (int i = 0; i < 10'000; ++i) wordy.launch(counter.trap, false).grid(0);
  std::vector<Ticket> tickets;
  tickets.push_back(counter.client.submit(batch_of(flaky, tries), {.safe_to_retry = true}));
  for (int i = 0; i < 5; ++i) tickets.push_back(counter.client.submit(wordy, {.report = true}));
  for (Ticket& ticket : tickets) ASSERT_THAT(ticket.wait_for(60s), ::testing::Optional(IsOk()));
  EXPECT_EQ(tickets.back().report().launches.size(), wordy.size());
}

TEST_P(Faults, ABatchThatAlwaysFaultsIsNotRetriedForEver) {
  Counter counter(connect());
  EXPECT_THAT(counter.client.submit(batch_of(counter.trap, true), {.safe_to_retry = true}).wait(),
              FailsWith(Code::kAborted, "partly"));
  EXPECT_EQ(status().worker_restarts(), 3);
  EXPECT_OK(counter.count());
}

TEST_P(Faults, ABatchThatWaitedForTheCompilerJustRuns) {
  Counter counter(connect());
  KernelSpec spec = add_spec();
  spec.code = "#include <algorithm>\n" + spec.code;
  const Kernel slow_to_compile = must(counter.client.kernel(spec));
  const std::uint64_t compiles = status().compiles();
  Ticket waiting = counter.client.submit(batch_of(slow_to_compile, counter.x, 1, 1), {.safe_to_retry = true});
  ASSERT_TRUE(eventually([&] { return status().compiles() > compiles; }));
  kill_worker(status());
  const auto made_meanwhile = must(counter.client.buffer<int>(1 << 20));
  EXPECT_OK(waiting.wait());
  EXPECT_EQ(counter.value(), 1);
  EXPECT_EQ(status().compiles(), compiles + 1);
}

TEST_P(Faults, TheWatchdogEndsABatchThatPassesItsTimeLimit) {
  Counter bystander(connect());
  ConnectOptions impatient = options();
  impatient.batch_time_limit = 200ms;
  Client client = must(gantry::connect(impatient));
  const Kernel nap = must(client.kernel(nap_spec()));
  EXPECT_THAT(client.submit(batch_of(nap, 20'000), {.safe_to_retry = true}).wait(),
              FailsWith(Code::kAborted, "time limit of 200 ms"));
  EXPECT_EQ(status().worker_restarts(), 1);
  EXPECT_OK(bystander.count());
}

TEST_P(Faults, TheDaemonsTimeLimitCannotBeRaisedByAClient) {
  start({"--no-standby", "--max-batch-ms", "150"});
  ConnectOptions patient = options();
  patient.batch_time_limit = 1h;
  Client client = must(gantry::connect(patient));
  const Kernel nap = must(client.kernel(nap_spec()));
  EXPECT_THAT(client.submit(batch_of(nap, 20'000)).wait(), FailsWith(Code::kAborted, "time limit of 150 ms"));
}

TEST_P(Faults, AKernelThatCrashesTheWorkerAsItLoadsFailsAlone) {
  if (on_gpu()) GTEST_SKIP() << "only the host device runs code at load time";
  Counter counter(connect());
  // The loader calls an indirect function's resolver.
  const Kernel bomb = must(counter.client.kernel({.code = R"(
      extern "C" auto boom() -> void (*)() { __builtin_trap(); }
      __attribute__((ifunc("boom"))) void chosen();
      __global__ void k() { chosen(); })",
                                                  .entry = "k"}));
  EXPECT_EQ(counter.client.submit(batch_of(bomb)).wait().code(), Code::kInvalidArgument);
  EXPECT_TRUE(eventually([&] { return status().worker_restarts() > 0; }));
  EXPECT_OK(counter.count());
}

}  // namespace
}  // namespace gantry::testing

// What clients that are not checked learn of a fault.
#include "tests/checking/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

GANTRY_SUITE(Blame, each_device());

TEST_P(Blame, AnAssertNamesItsKernelToTheCulpritAndClearsTheOthers) {
  Client culprit = connect();
  Client innocent = connect();
  const Kernel add = must(culprit.kernel(add_spec()));
  const Kernel insist = must(culprit.kernel(insist_spec()));
  const auto x = must(culprit.buffer<int>(1));
  const auto batch_with = [&](int n) {
    Batch batch = batch_of(add, x, 1, 1);
    batch.launch(insist, n);
    batch.launch(add, x, 1, 1);
    return batch;
  };
  run_until_replayed(culprit, batch_with(1));
  const Gate gate(innocent);
  Ticket held = innocent.submit(gate.batch());
  ASSERT_TRUE(eventually([&] { return gate.entered(); }));

  EXPECT_THAT(
      abort_message(culprit.submit(batch_with(5))),
      AllOf(HasSubstr("item 1 (launch insist) faulted"), HasSubstr("rules.cu:3: assertion `n < 3` failed")));
  EXPECT_THAT(abort_message(std::move(held)), AllOf(HasSubstr("another client's kernel, not in this batch"),
                                                    Not(HasSubstr("insist")), Not(HasSubstr("n < 3"))));
  EXPECT_TRUE(eventually(
      [&] { return daemon().log().find("item 1 (launch insist): rules.cu:3") != std::string::npos; }));
}

TEST_P(Blame, ALoneClientLearnsItsKernelsAndThenItsItem) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const Kernel trap = must(client.kernel(trap_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch = batch_of(add, x, 1, 1);
  batch.launch(trap, false);
  batch.launch(trap, true);
  EXPECT_THAT(
      abort_message(client.submit(batch)),
      HasSubstr(on_gpu() ? "one of its kernels (add, trap) faulted" : "item 2 (launch trap) faulted"));
  EXPECT_THAT(abort_message(client.submit(batch)), HasSubstr("item 2 (launch trap) faulted"));
  launch(client, add, x, 1, 1);
  EXPECT_EQ(contents(client, x)[0], 3);
}

TEST_P(Blame, ATrapBesideOtherWorkIsPlacedAsFarAsTheDeviceAllows) {
  Client culprit = connect();
  Client innocent = connect();
  const Kernel trap = must(culprit.kernel(trap_spec()));
  launch(culprit, trap, false);
  const Gate gate(innocent);
  Ticket held = innocent.submit(gate.batch());
  ASSERT_TRUE(eventually([&] { return gate.entered(); }));
  EXPECT_THAT(
      abort_message(culprit.submit(batch_of(trap, true))),
      AllOf(HasSubstr(on_gpu() ? "item 0 (launch trap) or in other work" : "item 0 (launch trap) faulted"),
            Not(HasSubstr("gate"))));
  EXPECT_THAT(abort_message(std::move(held)),
              AllOf(HasSubstr(on_gpu() ? "item 0 (launch gate) or in other work" : "not in this batch"),
                    Not(HasSubstr("trap"))));
}

TEST_P(Blame, TwoFaultsAtOnceDoNotMixTheirTexts) {
  Client first = connect();
  Client second = connect();
  const Kernel trap = must(first.kernel(trap_spec()));
  const Kernel insist = must(second.kernel(insist_spec()));
  launch(first, trap, false);
  launch(second, insist, 1);
  for (int round = 0; round < (on_gpu() ? 1 : 5); ++round) {
    Ticket trapped = first.submit(batch_of(trap, true));
    Ticket asserted = second.submit(batch_of(insist, 5));
    EXPECT_THAT(abort_message(std::move(trapped)), Not(HasSubstr("n < 3")));
    EXPECT_THAT(abort_message(std::move(asserted)), Not(HasSubstr("trap")));
  }
}

TEST_P(Blame, TheHostDeviceNamesTheItemOfAnyCrash) {
  if (on_gpu()) GTEST_SKIP() << "these kernels are for the CPU";
  Client client = connect();
  const Kernel crash = must(client.kernel({.code = R"(
      __device__ int deep(volatile int* x, int n) { volatile int frame[64] = {n}; return n < 0 ? 0 : deep(frame, n + 1) + *x; }
      __global__ void crash(int* x, int how, int zero) {
        if (how == 1) *x = 1;
        if (how == 2) printf("%d", how / zero);
        if (how == 3) printf("%d", deep(&how, 0));
      })",
                                           .entry = "crash",
                                           .params = {"ptr x", "i32 how", "i32 zero"}}));
  for (const auto& [how, cause] :
       {std::pair{1, "illegal memory access"}, {2, "division by zero"}, {3, "stack overflow"}}) {
    Batch batch = batch_of(crash, nullptr, 0, 0);
    batch.launch(crash, nullptr, how, 0);
    EXPECT_THAT(abort_message(client.submit(batch)),
                AllOf(HasSubstr("item 1 (launch crash) faulted"), HasSubstr(cause)));
  }
}

TEST_P(Blame, OthersAreToldThatTheTimeLimitWasNotTheirs) {
  ConnectOptions hasty = options();
  hasty.batch_time_limit = std::chrono::milliseconds(200);
  Client culprit = must(gantry::connect(hasty));
  Client innocent = connect();
  const Kernel nap = must(culprit.kernel(nap_spec()));
  ASSERT_OK(culprit.specialize(batch_of(nap, 0)).wait());
  const Gate gate(innocent);
  Ticket held = innocent.submit(gate.batch());
  ASSERT_TRUE(eventually([&] { return gate.entered(); }));
  EXPECT_THAT(abort_message(culprit.submit(batch_of(nap, 20'000))), HasSubstr("it passed its time limit"));
  EXPECT_THAT(abort_message(std::move(held)),
              HasSubstr("another client's batch passed its time limit, not this one"));
}

}  // namespace
}  // namespace gantry::testing

// How the worker counts busy clients, and what a client's wait makes of that count.
#include <gmock/gmock.h>

#include <list>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "server/worker/run/switchboard.h"
#include "tests/support/daemon_fixture.h"
#include "tests/support/kernels.h"

namespace gantry {
namespace {

using namespace std::chrono_literals;

TEST(Crowd, FormsAtOnceAndIsForgottenAfterTwoQuietPeriods) {
  worker::Crowd crowd(16);
  const TimePoint start(1h);
  crowd.note(13, start);
  EXPECT_FALSE(crowd.is_crowded());
  crowd.note(14, start + 1ms);
  EXPECT_TRUE(crowd.is_crowded());
  crowd.note(1, start + 21ms);
  EXPECT_EQ(crowd.busy_clients(), 14);
  crowd.note(1, start + 42ms);
  EXPECT_EQ(crowd.busy_clients(), 1);
}

TEST(Patience, ByDefaultAWaitSpinsOnlyWhereACpuIsFree) {
  const detail::Patience patience({}, 16);
  EXPECT_TRUE(patience.spins(1999us, 13));
  EXPECT_FALSE(patience.spins(2ms, 1));
  EXPECT_FALSE(patience.spins(0us, 14));
  EXPECT_FALSE(detail::Patience({}, 2).spins(0us, 1));
}

TEST(Patience, WorkThatKeepsOutlastingTheSpinEndsItUntilAShortWait) {
  detail::Patience patience({}, 16);
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(patience.spins(0us, 1));
    patience.note_wait(5ms);
  }
  EXPECT_FALSE(patience.spins(0us, 1));
  patience.note_wait(1ms);
  EXPECT_TRUE(patience.spins(0us, 1));
}

TEST(Patience, AGivenTimeAlwaysHolds) {
  detail::Patience patience(500us, 2);
  for (int i = 0; i < 5; ++i) patience.note_wait(5ms);
  EXPECT_TRUE(patience.spins(499us, 256));
  EXPECT_FALSE(patience.spins(500us, 1));
  EXPECT_FALSE(detail::Patience(0us, 16).spins(0us, 1));
}

// On a GPU, the batch that asks could queue behind a gate.
class Crowds : public testing::DaemonTest {};
INSTANTIATE_TEST_SUITE_P(, Crowds,
                         ::testing::Values(testing::Setting{"host", Transport::kSharedMemory},
                                           testing::Setting{"host", Transport::kGrpc}),
                         ::testing::PrintToStringParamName());

TEST_P(Crowds, AClientYieldsWhileTheDaemonHasACrowdUnlessItsSpinIsGiven) {
  const auto yields = [](Client& client) {
    EXPECT_OK(client.submit(Batch()).wait());
    return detail::Access::state(client)->yields_to_crowd();
  };
  Client plain = connect();
  ConnectOptions given = options();
  given.spin = 1us;
  Client spinning = must(gantry::connect(given));
  std::list<Client> others;
  std::list<testing::Gate> gates;
  while (std::cmp_less_equal(others.size(), usable_cpus())) {
    Client& other = others.emplace_back(must(gantry::connect(daemon().options(Transport::kSharedMemory))));
    other.submit(gates.emplace_back(other).batch());
  }
  EXPECT_TRUE(testing::eventually([&] { return yields(plain); }));
  EXPECT_FALSE(yields(spinning));
  for (const testing::Gate& gate : gates) gate.open();
  EXPECT_TRUE(testing::eventually([&] { return !yields(plain); }));
}

}  // namespace
}  // namespace gantry

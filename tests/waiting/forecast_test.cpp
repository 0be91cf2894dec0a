// When the daemon expects requests, on made-up times.
#include <gmock/gmock.h>

#include <random>

#include "common/linger.h"
#include "common/rhythm.h"

namespace gantry {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 16'667us;
constexpr TimePoint kStart(1h);

// A client whose work takes no time.
class Sender {
 public:
  // Sends a request, and says whether it came in the window that was foreseen after the one before.
  bool send(TimePoint time) {
    const std::optional<Window> window = rhythm.next(std::max(last_, time - kTick / 2));
    rhythm.note_request(std::exchange(last_, time), time);
    return window && window->from <= time && time < window->until;
  }
  void tick(int count, Duration period = kTick) {
    while (count-- > 0) send(last_ + period);
  }
  TimePoint last() const { return last_; }

  Rhythm rhythm;

 private:
  TimePoint last_ = kStart;
};

TEST(Rhythm, FourSteadyTicksGiveANarrowWindowAroundTheFifth) {
  Sender sender;
  sender.tick(3);
  EXPECT_FALSE(sender.rhythm.next(sender.last()));
  sender.tick(1);
  const Window window = sender.rhythm.next(sender.last()).value_or(Window());
  EXPECT_EQ(window.from, sender.last() + kTick - 100us);
  EXPECT_EQ(window.until, sender.last() + kTick + 100us);
}

TEST(Rhythm, ARequestIsForeseenFromTheTimeToWakeUntilTheWindowsEnd) {
  for (const auto& [lateness, foreseen] :
       {std::pair(-301us, false), {-300us, true}, {99us, true}, {100us, false}}) {
    Sender sender;
    sender.tick(4);
    EXPECT_EQ(sender.rhythm.note_request(sender.last(), sender.last() + kTick + lateness), foreseen)
        << lateness.count();
  }
}

TEST(Rhythm, SeveralRequestsInATickAreOneBurst) {
  Sender sender;
  for (int tick = 1; tick <= 20; ++tick) {
    EXPECT_EQ(sender.send(kStart + tick * kTick), tick > 4) << tick;
    sender.tick(tick % 3, 300us);
  }
}

TEST(Rhythm, TheWindowWidensToCatchMostOfAJitteryClientsTicks) {
  Sender sender;
  std::mt19937 random(1);
  int foreseen = 0;
  for (int tick = 1; tick <= 1000; ++tick)
    foreseen += sender.send(kStart + tick * kTick + random() % 800 * 1us) ? 1 : 0;
  EXPECT_GT(foreseen, 900);
}

TEST(Rhythm, SkippedTicksAndOneLateTickLeaveItAsItWas) {
  Sender sender;
  sender.tick(10);
  EXPECT_TRUE(sender.send(sender.last() + 3 * kTick));
  EXPECT_FALSE(sender.send(sender.last() + kTick + 5ms));
  sender.send(sender.last() + kTick - 5ms);
  EXPECT_TRUE(sender.send(sender.last() + kTick));
}

TEST(Rhythm, ANewPeriodIsLearnt) {
  Sender sender;
  sender.tick(10);
  sender.tick(8, 7ms);
  EXPECT_TRUE(sender.send(sender.last() + 7ms));
}

TEST(Rhythm, AClientThatHasStoppedIsNoLongerExpected) {
  Sender sender;
  sender.tick(10);
  EXPECT_TRUE(sender.rhythm.next(sender.last() + 4 * kTick));
  EXPECT_FALSE(sender.rhythm.next(sender.last() + 4 * kTick + 1ms));
}

TEST(Rhythm, RandomArrivalsAreAlmostNeverTakenForTicks) {
  Sender sender;
  std::mt19937 random(1);
  std::exponential_distribution gaps(1 / 20e3);
  int expected = 0;
  for (int i = 0; i < 1000; ++i) {
    sender.send(sender.last() + static_cast<int>(gaps(random)) * 1us);
    expected += sender.rhythm.next(sender.last()) ? 1 : 0;
  }
  EXPECT_LT(expected, 20);
}

Duration linger_after(std::initializer_list<Duration> gaps, bool foreseen = false) {
  Linger linger(2ms);
  for (int round = 0; round < 16; ++round) {
    for (const Duration gap : gaps) linger.note_gap(gap, foreseen);
  }
  return linger.time();
}

TEST(Linger, BridgesTheUsualGapsUpToItsLimit) {
  EXPECT_EQ(linger_after({}), 2ms);
  EXPECT_EQ(linger_after({200us, 300us, 16ms}), 600us);
  EXPECT_EQ(linger_after({1500us}), 2ms);
}

TEST(Linger, IsShortWhenGapsAreLongOrForeseen) {
  EXPECT_EQ(linger_after({16ms}), 100us);
  EXPECT_EQ(linger_after({1500us}, true), 100us);
}

TEST(Linger, KeepsATimeThatTheUserHasGiven) {
  Linger linger(2ms, false);
  for (int tick = 0; tick < 32; ++tick) linger.note_gap(16ms);
  EXPECT_EQ(linger.time(), 2ms);
}

}  // namespace
}  // namespace gantry

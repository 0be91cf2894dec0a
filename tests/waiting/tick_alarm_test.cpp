// When the supervisor polls gRPC for a client that ticks. A loaded machine can make the loop miss a window,
// so these tests go on until one is met.
#include "server/frontend/tick_alarm.h"

#include <gmock/gmock.h>

namespace gantry::frontend {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 20ms;

class TickAlarms : public ::testing::Test {
 protected:
  // Makes up that many ticks, of which the last is now.
  void tick(int count) {
    last_tick = Clock::now();
    for (int ago = count - 1; ago >= 0; --ago)
      alarm->note_request(last_tick - (ago + 1) * kTick, last_tick - ago * kTick);
  }
  void run_for(Duration time) {
    loop::Timer end(loop);
    end.after(time, [&] { loop.stop(); });
    loop.run();
  }
  void make_alarm() {
    alarm.emplace(loop, [this] {
      const auto kept = std::make_shared<bool>();
      polling = kept;
      starts.push_back(Clock::now());
      if (stops_when_polling) loop.stop();
      return kept;
    });
  }
  // Runs the loop until polling has begun for a client with a rhythm.
  void await_polling() {
    for (int attempt = 0; attempt < 100 && starts.empty(); ++attempt) {
      make_alarm();
      tick(4);
      alarm->set();
      run_for(5 * kTick);
    }
    ASSERT_FALSE(polling.expired());
    stops_when_polling = false;
  }

  loop::EventLoop loop;
  std::optional<TickAlarm> alarm;
  TimePoint last_tick;
  std::weak_ptr<void> polling;
  std::vector<TimePoint> starts;
  bool stops_when_polling = true;
};

TEST_F(TickAlarms, PollingBeginsJustBeforeATickAndEndsWithItsRequest) {
  await_polling();
  EXPECT_GE(starts.front(), last_tick + kTick - 300us);
  EXPECT_TRUE(alarm->note_request(last_tick, last_tick + kTick));
  EXPECT_TRUE(polling.expired());
  run_for(5 * kTick);
  EXPECT_EQ(starts.size(), 1);
}

TEST_F(TickAlarms, PollingEndsForAClientThatHasStopped) {
  await_polling();
  run_for(10 * kTick);
  run_for(kTick);
  EXPECT_TRUE(polling.expired());
  EXPECT_LE(starts.size(), 4);
}

TEST_F(TickAlarms, AClientWithoutARhythmGetsNoPolling) {
  make_alarm();
  tick(2);
  alarm->set();
  run_for(5 * kTick);
  EXPECT_THAT(starts, ::testing::IsEmpty());
}

}  // namespace
}  // namespace gantry::frontend

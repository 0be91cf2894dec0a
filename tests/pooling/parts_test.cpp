// The queue of rows, the choice of sizes and the waker, by themselves.
#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "common/futex.h"
#include "server/worker/models/output_watch.h"
#include "server/worker/models/size_choice.h"
#include "server/worker/run/row_queue.h"
#include "server/worker/run/waker.h"

namespace gantry::worker {
namespace {

SizeChoice choice_for(const std::vector<std::pair<std::uint32_t, double>>& costs) {
  protocol::SizeTimes times;
  for (const auto& [rows, cost] : costs) {
    v1::SizeTime& size = *times.add_sizes();
    size.set_rows(rows);
    size.set_seconds(100);
    size.set_shared_seconds(cost);
  }
  return SizeChoice(times);
}

TEST(SizeChoice, PadsOrSplitsWhicheverTakesLessOfTheDevice) {
  const SizeChoice choice = choice_for({{1, 10}, {8, 20}, {96, 100}, {128, 190}});
  const auto size_for = [&](std::uint64_t rows) { return choice.rows(choice.for_rows(rows)); };
  EXPECT_EQ(size_for(1), 1);
  EXPECT_EQ(size_for(3), 8);
  EXPECT_EQ(size_for(9), 8);
  EXPECT_EQ(size_for(90), 96);
  EXPECT_EQ(size_for(97), 96);
  EXPECT_EQ(size_for(100'000), 96) << "the largest size is not the cheapest for a row";
  EXPECT_DOUBLE_EQ(choice.load(1), 0.2);
  EXPECT_DOUBLE_EQ(choice.load(3), 1);
}

TEST(SizeChoice, SkipsASizeThatIsSlowerThanALargerOne) {
  const SizeChoice choice = choice_for({{4, 50}, {8, 20}});
  EXPECT_EQ(choice.rows(choice.for_rows(2)), 8);
}

TEST(OutputWatch, SeesTheEndOnlyWhenEveryWordAndEveryLastByteOfEveryOutputHasCome) {
  alignas(16) std::array<std::byte, 64> memory{};
  const auto first = std::span(memory).first(35);
  const auto second = std::span(memory).subspan(48);
  for (const std::span<std::byte> late :
       {first.first(4), first.subspan(28, 4), first.subspan(32, 1), first.last(1), second.last(4)}) {
    OutputWatch watch;
    EXPECT_FALSE(watch.all_have_arrived());
    watch.add(first);
    watch.add(second);
    EXPECT_FALSE(watch.all_have_arrived());
    memory.fill({});
    std::ranges::fill(late, OutputWatch::kMark);
    EXPECT_FALSE(watch.all_have_arrived());
    late.front() = {};
    EXPECT_TRUE(watch.all_have_arrived());
  }
}

TEST(RowQueue, SharesAPassEvenlyAndGivesWhatOneLeavesToTheOthers) {
  RowQueue queue({});
  std::array calls{Call{.item = {.rows = 1000}}, Call{.item = {.rows = 2}}, Call{.item = {.rows = 1000}}};
  for (Call& call : calls) queue.add(call, nullptr);
  std::vector<Piece> pieces;
  std::vector<Call*> expired;
  EXPECT_EQ(queue.take(32, 1000, {}, pieces, expired), 32);
  EXPECT_EQ(calls[1].next_row, 2);
  EXPECT_NEAR(calls[0].next_row, 15, 3);
  EXPECT_EQ(queue.free_rows(), 2002 - 32);
}

// A lost wake-up leaves a sleeper asleep, and the test then hangs.
TEST(Waker, WakesEverySleeperWhetherFewComeOrMoreThanItsQueueHolds) {
  for (const bool spins : {false, true}) {
    Waker waker(16, spins);
    const std::atomic<std::uint32_t> nobody = 0;
    for (const std::size_t count : {1, 2, 3, 40, 1, 40}) {
      std::vector<std::atomic<std::uint32_t>> words(count);
      std::vector<std::jthread> sleepers;
      sleepers.reserve(count);
      for (auto& word : words) {
        sleepers.emplace_back([&word] {
          while (word == 0) futex_wait(word, 0, TimePoint::max());
        });
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      for (std::size_t i = 0; i < 2000 && count == 40; ++i) waker.add(&nobody);
      for (auto& word : words) {
        word = 1;
        waker.add(&word);
      }
      waker.flush();
      for (std::jthread& sleeper : sleepers) sleeper.join();
      EXPECT_TRUE(std::ranges::none_of(sleepers, &std::jthread::joinable));
    }
  }
}

// Each row must be taken once, in its caller's order, and only for a size that its call allows.
TEST(RowQueue, RandomCallsLoseAndRepeatNoRow) {
  std::mt19937 random(1);
  RowQueue queue({});
  std::array<std::deque<Call>, 5> callers;
  std::map<const Call*, std::uint32_t> taken;
  const auto waiting = [&](auto visit) {
    for (auto& calls : callers) {
      for (Call& call : calls) call.queue != nullptr ? visit(call) : void();
    }
  };
  for (int step = 0; step < 1500; ++step) {
    const std::size_t who = random() % callers.size();
    auto& calls = callers[who];
    Call* before = nullptr;
    for (Call& call : calls) before = call.queue != nullptr ? &call : before;
    const auto rows = static_cast<std::uint32_t>(1 + random() % 9);
    calls.push_back({.item = {.rows = rows, .size = random() % 4 == 0 ? 4U : 0U}, .high_priority = who == 0});
    queue.add(calls.back(), before);
    if (random() % 8 == 0) waiting([&](Call& call) { random() % 4 == 0 ? queue.remove(call) : void(); });

    if (queue.empty() || random() % 3 == 0) continue;
    const std::uint32_t size = queue.next().item.size != 0 ? 4 : 16;
    std::vector<Piece> pieces;
    std::vector<Call*> expired;
    const std::uint32_t filled = queue.take(size, 3, {}, pieces, expired);
    ASSERT_GT(filled, 0);
    std::uint32_t place = 0;
    for (const Piece& piece : pieces) {
      ASSERT_EQ(piece.place, std::exchange(place, place + piece.rows));
      ASSERT_EQ(piece.first_row, std::exchange(taken[piece.call], taken[piece.call] + piece.rows));
      ASSERT_EQ(piece.call->before, nullptr);
      ASSERT_THAT(piece.call->item.size, ::testing::AnyOf(0, size));
      ASSERT_LE(piece.rows, 3);
    }
    ASSERT_EQ(place, filled);
    std::uint64_t free_rows = 0;
    waiting([&](const Call& call) { free_rows += call.item.size == 0 ? call.item.rows - call.next_row : 0; });
    ASSERT_EQ(queue.free_rows(), free_rows);
  }
}

}  // namespace
}  // namespace gantry::worker

// The two ends of the rings, stepped in random order beside plain queues.
#include <sys/mman.h>

#include <deque>

#include "common/text.h"
#include "tests/property/rings.h"
#include "tests/property/seeds.h"

namespace gantry::testing {
namespace {

struct Reached {
  bool out_of_slots = false;
  bool out_of_bytes = false;
  bool out_of_reply_room = false;
  bool replies_wrapped = false;
};

class CheckedRings {
 public:
  CheckedRings(Random& random, Reached& reached) : random_(random), reached_(reached) {}

  void submit(std::size_t max_bytes) {
    const Sent batch{text(random_.below(max_bytes + 1)), random_.below(wire::kAllBatchFlags + 1),
                     random_.bits()};
    if (rings_.producer.try_submit(bytes_of(batch.items), batch.flags, batch.seen_abort, done_)) {
      unfinished_.push_back(batch);
      EXPECT_LE(unfinished_.size(), wire::kSlots);
    } else {
      EXPECT_FALSE(unfinished_.empty()) << "an empty ring takes any batch";
      (unfinished_.size() == wire::kSlots ? reached_.out_of_slots : reached_.out_of_bytes) = true;
    }
    EXPECT_EQ(rings_.producer.submitted(), done_ + unfinished_.size());
  }

  // The oldest batch is read only now, as a new worker would read it: it must still be whole.
  void finish() {
    const std::uint64_t number = done_ + 1;
    if (!rings_.consumer.can_take(number)) {
      EXPECT_TRUE(unfinished_.empty() || !unread_.empty());
      reached_.out_of_reply_room |= !unfinished_.empty();
      return;
    }
    ASSERT_FALSE(unfinished_.empty());
    ASSERT_TRUE(rings_.consumer.take(number, request_).ok());
    EXPECT_TRUE(text_of(request_.items()) == unfinished_.front().items) << "batch " << number;
    EXPECT_EQ(request_.flags, unfinished_.front().flags);
    EXPECT_EQ(request_.seen_abort, unfinished_.front().seen_abort);
    unfinished_.pop_front();
    if (random_.one_in(4)) reply(number);
    rings_.consumer.state().signals[wire::kDone] = done_ = number;
    EXPECT_EQ(rings_.producer.done(), done_);
  }

  void read_reply() {
    const auto reply = rings_.producer.next_reply();
    ASSERT_EQ(reply.has_value(), !unread_.empty());
    if (!reply) return;
    EXPECT_EQ(reply->number, unread_.front().number);
    EXPECT_EQ(reply->code, unread_.front().code);
    EXPECT_TRUE(reply->payload == unread_.front().payload) << "reply " << reply->number;
    unread_.pop_front();
  }

 private:
  struct Sent {
    std::string items;
    std::uint32_t flags;
    std::uint64_t seen_abort;
  };

  std::string text(std::size_t size) {
    std::string made = std::to_string(random_.bits());
    while (made.size() < size) made += made;
    made.resize(size);
    return made;
  }

  void reply(std::uint64_t number) {
    const bool report = random_.one_in(4);
    unread_.push_back({number, report ? Code::kOk : Code::kNotFound,
                       text(random_.below(report ? wire::kMaxBatchBytes / 14 : 2000))});
    report ? rings_.consumer.reply(number, unread_.back().payload)
           : rings_.consumer.reply(number, Status(Code::kNotFound, unread_.back().payload));
    reached_.replies_wrapped |= rings_.consumer.state().replies_written > sizeof(wire::ReplyArea::replies);
  }

  Random& random_;
  Reached& reached_;
  Rings rings_ = Rings::create();
  wire::Request request_;
  std::uint64_t done_ = 0;
  std::deque<Sent> unfinished_;
  std::deque<wire::Reply> unread_;
};

TEST(Rings, CallsThatOverlapKeepToTheStartOfTheAreaAndNeverLackRoom) {
  for (const std::uint64_t in_flight : {std::uint64_t{2}, std::uint64_t{100}, std::uint64_t{wire::kSlots}}) {
    Rings rings = Rings::create();
    for (std::uint64_t number = 1; number < 10'000; ++number) {
      ASSERT_TRUE(rings.producer.try_call({.rows = 1}, number - std::min(number, in_flight))) << number;
      const wire::Slot& slot = rings.request_area.as<wire::RequestArea>()->slots[number % wire::kSlots];
      ASSERT_LT(slot.offset.load(), (wire::kSlots + in_flight) * 64);
    }
  }
}

TEST(Rings, OnlyTheSameItemsAgainAreARepeat) {
  Rings rings = Rings::create();
  wire::Request request;
  const auto repeats = [&](const std::string& items) {
    EXPECT_TRUE(rings.producer.try_submit(bytes_of(items), 0, 0, rings.producer.submitted()));
    EXPECT_TRUE(rings.consumer.take(rings.producer.submitted(), request).ok());
    EXPECT_EQ(text_of(request.items()), items);
    return request.repeats();
  };
  const std::string first(200, 'a');
  EXPECT_FALSE(repeats(first));
  EXPECT_TRUE(repeats(first));
  EXPECT_FALSE(repeats(std::string(200, 'b')));
  EXPECT_FALSE(repeats(first)) << "it lands on its own last copy, but another has come between";
  EXPECT_FALSE(repeats(first.substr(1)));
  EXPECT_FALSE(repeats(first.substr(2) + "c"));
  request = {};
  EXPECT_FALSE(repeats(first.substr(2) + "c")) << "a new worker has no batch before";
}

TEST(Rings, BatchesAndRepliesComeOutWholeAndInOrder) {
  Reached reached;
  for_each_seed(8, [&](Random& random) {
    CheckedRings rings(random, reached);
    // Each spell has its own sizes and its own balance, so that the rings fill and empty.
    for (int spell = 0; spell < 12; ++spell) {
      const std::size_t max_bytes = wire::kMaxBatchBytes >> (4 * random.below(5));
      const std::uint32_t submits = 2 + random.below(7);
      const bool reads = !random.one_in(3);
      for (int step = max_bytes == wire::kMaxBatchBytes ? 40 : 600; step > 0 && !HasFailure(); --step) {
        random.below(10) < submits ? rings.submit(max_bytes) : rings.finish();
        if (reads) rings.read_reply();
      }
    }
  });
  EXPECT_TRUE(reached.out_of_slots);
  EXPECT_TRUE(reached.out_of_bytes);
  EXPECT_TRUE(reached.out_of_reply_room);
  EXPECT_TRUE(reached.replies_wrapped);
}

TEST(Rings, GiveBackTheMemoryOfALargeCallOnceLaterCallsHaveNotNeededIt) {
  Rings rings = Rings::create();
  const auto call = [&](const std::string& bytes) {
    const std::array inputs{bytes_of(bytes)};
    ASSERT_TRUE(rings.producer.try_call({.rows = 1, .inputs = inputs}, rings.producer.submitted()));
    EXPECT_TRUE(text_of(rings.consumer.rows().first(bytes.size())) == bytes);
  };
  const auto resident_pages = [&] {
    std::vector<unsigned char> pages(sizeof(wire::RequestArea) / getpagesize() + 1);
    EXPECT_EQ(mincore(rings.request_area.bytes().data(), sizeof(wire::RequestArea), pages.data()), 0);
    return std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
  };
  call(std::string(8 << 20, 'a'));
  EXPECT_GE(resident_pages() * getpagesize(), 8 << 20);
  for (int i = 0; i < 128; ++i) call("small");
  EXPECT_LE(resident_pages() * getpagesize(), 256 << 10);
}

}  // namespace
}  // namespace gantry::testing

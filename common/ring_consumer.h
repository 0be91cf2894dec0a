// The side of the rings that takes batches and writes replies. ring_layout.h has the protocol.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/doorbell.h"
#include "common/ring_layout.h"

namespace gantry::wire {

// A private copy of a batch, which the producer can no longer change. Reusing one saves allocations.
class Request {
 public:
  std::uint32_t flags = 0;
  std::uint64_t seen_abort = 0;
  TimePoint deadline = TimePoint::max();

  std::span<const std::byte> items() const { return std::as_bytes(std::span(words_)).first(size_); }
  // Whether the items are still those of the batch before.
  bool repeats() const { return repeats_; }

 private:
  friend class RingConsumer;

  void assign(std::span<const std::byte> items);

  std::uint64_t number_ = 0;  // Of the batch whose items these are, or 0.
  bool repeats_ = false;
  std::vector<std::uint64_t> words_;
  std::size_t size_ = 0;
};

// A client's lane in the worker owns one, and the supervisor has another for the time when there is no
// worker. One thread at a time uses each. A consumer is safe whatever the producer writes, and whenever it
// does so.
class RingConsumer {
 public:
  // Maps the two areas. The caller keeps their descriptors.
  static Result<RingConsumer> open(int requests, int replies, Descriptor doorbell);

  // Whether batch `number` has been submitted, and there is room for its reply.
  bool can_take(std::uint64_t number) const {
    return requests().slots[number % kSlots].number.load(std::memory_order_acquire) == number &&
           has_reply_room();
  }
  // Copies a batch for which can_take() was true. It gives INVALID_ARGUMENT if the slot is malformed, and
  // does not check the items.
  Status take(std::uint64_t number, Request& request) const;
  // These three give what the producer claims, unchecked.
  std::uint32_t flags(std::uint64_t number) const { return requests().slots[number % kSlots].flags.load(); }
  std::uint64_t submitted_at(std::uint64_t number) const {
    return requests().slots[number % kSlots].submitted_at.load();
  }
  std::uint64_t submitted() const { return requests().submitted.load(std::memory_order_acquire); }

  // Removes the deadline from a batch's slot.
  void lift_deadline(std::uint64_t number) const { requests().slots[number % kSlots].deadline = 0; }

  // A batch gets at most one reply from the worker that took it, and one from the supervisor if that worker
  // dies. The reply must be written before the batch is done. A long message is cut short.
  void reply(std::uint64_t number, const Status& failure);
  void reply(std::uint64_t number, std::string_view report);
  void reply_briefly(std::uint64_t number, const Status& failure);
  // Comes before the batch's reply, and takes at most room_for_findings() of the size of that batch's items.
  void reply_findings(std::uint64_t number, std::string_view findings);
  static std::size_t room_for_findings(std::size_t batch_bytes);

  // Where calls have their rows. The producer can write there at any time.
  std::span<std::byte> rows() const { return requests().rows; }
  ReplyArea& state() const { return *replies_.as<ReplyArea>(); }
  // The number of the last batch that has ended.
  std::uint64_t done() const { return state().signals[kDone].load(std::memory_order_acquire); }
  // Wakes the producer if it sleeps. Call it after done() has changed.
  void wake_producer() const;
  // Does as wake_producer() does, but leaves futex_wake() to the caller: it gives the word if one is needed.
  const std::atomic<std::uint32_t>* begin_waking_producer() const;

  // While the consumer is asleep, a submit rings the doorbell. After falling asleep, look at can_take()
  // again.
  void set_asleep(bool asleep) const;
  const Doorbell& doorbell() const { return doorbell_; }

 private:
  RingConsumer(Mapping requests, Mapping replies, Descriptor doorbell)
      : requests_(std::move(requests)), replies_(std::move(replies)), doorbell_(std::move(doorbell)) {}

  RequestArea& requests() const { return *requests_.as<RequestArea>(); }
  bool has_reply_room() const;
  void write_reply(std::uint64_t number, std::uint32_t code, std::string_view payload);

  Mapping requests_;
  Mapping replies_;
  Doorbell doorbell_;
};

}  // namespace gantry::wire

// The side of the rings that submits batches and reads replies. ring_layout.h has the protocol.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/doorbell.h"
#include "common/ring_layout.h"

namespace gantry::wire {

struct Reply {
  std::uint64_t number = 0;
  Code code = Code::kOk;
  // The error's message, or with kOk the encoded report.
  std::string payload;
  // The payload is a v1::Findings, and the batch's outcome is not in this reply.
  bool has_findings = false;
};

// A call of a model, before it is in the ring.
struct CallRequest {
  std::uint64_t model = 0;
  std::uint32_t rows = 0;
  std::uint32_t size = 0;
  // These are copied one after the other, and so must come in the order of the model's inputs.
  std::span<const std::span<const std::byte>> inputs{};
  std::uint64_t output_bytes = 0;
  TimePoint deadline = TimePoint::max();
};

struct CallAnswer {
  std::uint64_t generation = 0;
  std::span<const std::byte> outputs{};
};

// The most bytes of one call's inputs and outputs together. The rest of the ring's room is for the call's
// framing, there and in a gRPC request.
inline constexpr std::uint64_t kMaxCallBytes = kRowsBytes - (1 << 20);

// Gives RESOURCE_EXHAUSTED for a call that is too large for a ring.
Status check_call_size(std::uint64_t input_bytes, std::uint64_t output_bytes);

// A client's library owns it, or the supervisor does for a gRPC client. One thread at a time uses it, and no
// method blocks.
class RingProducer {
 public:
  // Maps the two areas. The caller keeps their descriptors.
  static Result<RingProducer> open(int requests, int replies, Descriptor doorbell);

  // Publishes batch submitted() + 1, of at most kMaxBatchBytes. `done` is a value of done() that the caller
  // has dealt with. It gives false if there is no room until a later batch is done.
  bool try_submit(std::span<const std::byte> items, std::uint32_t flags, std::uint64_t seen_abort,
                  std::uint64_t done, TimePoint deadline = TimePoint::max(), TimePoint submitted_at = {});
  // Does as try_submit() does, for a call that has passed check_call_size().
  bool try_call(const CallRequest& call, std::uint64_t done, TimePoint submitted_at = {});
  // Gives the answer to a call that is done and has no error in a reply. Ask for it, and use its bytes,
  // before either method above is given a `done` that reaches the call's number.
  CallAnswer answer(std::uint64_t number) const;

  // Takes the lines that the latest batch changed back from the consumer's cache, since the next batch is
  // likely to change the same ones. It changes nothing. Call it while waiting, once the consumer has read the
  // batch.
  void reclaim_lines();
  // Fetches the start of a lone call's answer, so that it crosses from the consumer's cache together with
  // done(), and not after it. It changes nothing. Call it before each look at done().
  void fetch_answer() const {
    if (calls_.size() == 1)
      __builtin_prefetch(requests().rows.data() + calls_.front().item.offset +
                         calls_.front().item.answer_offset());
  }

  std::uint64_t submitted() const { return submitted_; }

  // The number of the last batch that has ended.
  std::uint64_t done() const { return replies().signals[kDone].load(std::memory_order_acquire); }
  // Gives the oldest unread reply, if there is one. Read done() first: by then, every batch up to it has its
  // reply here.
  std::optional<Reply> next_reply();

  // Asks for the doorbell to be rung when done() next changes; look at done() again before sleeping. It gives
  // false if the daemon has dropped this client.
  bool announce_sleep();
  // Sleeps until done() reaches `number` or the deadline passes, and may return sooner. It is cheaper than
  // the doorbell, but does not notice a daemon that dies, so the deadline should be near.
  void sleep_until_done(std::uint64_t number, TimePoint deadline);
  // See ReplyArea::busy_clients.
  std::uint32_t busy_clients() const { return replies().busy_clients.load(std::memory_order_relaxed); }
  // See ReplyArea::alive_at.
  TimePoint alive_at() const {
    return TimePoint(std::chrono::nanoseconds(replies().alive_at.load(std::memory_order_relaxed)));
  }
  // The doorbell, to sleep on with poll().
  int descriptor() const { return doorbell_.descriptor(); }

 private:
  RingProducer(Mapping requests, Mapping replies, Descriptor doorbell)
      : requests_(std::move(requests)), replies_(std::move(replies)), doorbell_(std::move(doorbell)) {}

  RequestArea& requests() const { return *requests_.as<RequestArea>(); }
  const ReplyArea& replies() const { return *replies_.as<const ReplyArea>(); }
  std::optional<std::size_t> find_room(std::size_t size, std::uint64_t done, std::size_t wrap_after) const;
  bool copy_changes(std::span<const std::byte> from, std::byte* to);
  void read_reply_bytes(std::span<std::byte> bytes);
  void wake_consumer() const;
  void release_unused_rows(std::size_t needed);

  Mapping requests_;
  Mapping replies_;
  Doorbell doorbell_;
  std::uint64_t submitted_ = 0;
  std::uint64_t replies_read_ = 0;
  std::size_t head_ = 0;
  std::size_t last_size_ = 0;  // Of the latest batch's items.
  std::array<std::uint32_t, kSlots> offsets_{};
  std::array<const std::byte*, 32> changed_lines_{};  // The first `changed_count_` are for reclaim_lines().
  std::size_t changed_count_ = 0;
  struct PlacedCall {
    std::uint64_t number;
    CallItem item;
  };
  std::vector<PlacedCall> calls_;  // Those that hold room, in the order of their offsets.
  // How far calls have reached into the rows: since pages were last given back, and in the latest calls.
  std::size_t rows_touched_ = 0;
  std::size_t rows_needed_ = 0;
  std::size_t calls_since_release_ = 0;
};

}  // namespace gantry::wire

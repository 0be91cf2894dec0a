#include "common/ring_consumer.h"

#include <utility>

#include "common/bytes.h"
#include "common/check.h"
#include "common/errors.h"
#include "common/futex.h"
#include "common/report_format.h"
#include "common/text.h"

namespace gantry::wire {
namespace {

constexpr std::size_t kMaxMessageBytes = 16 << 10;
constexpr std::size_t kMaxBriefBytes = 480;
// A launch's report takes less than a fourteenth of the bytes of the launch.
constexpr std::size_t most_report_bytes(std::size_t batch_bytes) {
  return batch_bytes / 14 + kCacheLine + kMaxGenerations * sizeof(Generation);
}
constexpr std::size_t kMaxReportBytes = most_report_bytes(kMaxBatchBytes) + kMaxMessageBytes;
// A batch is taken only if there is room for any one reply, and then for aborting every batch in flight.
constexpr std::size_t kReserve = kMaxReportBytes + kSlots * (sizeof(ReplyHeader) + kMaxBriefBytes);
static_assert(kReserve < sizeof(ReplyArea::replies));

}  // namespace

void Request::assign(std::span<const std::byte> items) {
  size_ = items.size();
  if (words_.size() * sizeof(std::uint64_t) < size_) words_.resize(padded(size_) / sizeof(std::uint64_t));
  copy_span(items, reinterpret_cast<std::byte*>(words_.data()));
}

Result<RingConsumer> RingConsumer::open(int requests, int replies, Descriptor doorbell) {
  auto request_area = Mapping::map(requests, sizeof(RequestArea));
  GANTRY_TRY(request_area);
  auto reply_area = Mapping::map(replies, sizeof(ReplyArea));
  GANTRY_TRY(reply_area);
  return RingConsumer(std::move(request_area).value(), std::move(reply_area).value(), std::move(doorbell));
}

Status RingConsumer::take(std::uint64_t number, Request& request) const {
  const Slot& slot = requests().slots[number % kSlots];
  const std::size_t offset = slot.offset.load(std::memory_order_relaxed);
  const std::size_t size = slot.size.load(std::memory_order_relaxed);
  request.flags = slot.flags.load(std::memory_order_relaxed);
  request.seen_abort = slot.seen_abort.load(std::memory_order_relaxed);
  const std::chrono::nanoseconds due(slot.deadline.load(std::memory_order_relaxed));
  request.deadline = due.count() == 0 ? TimePoint::max() : TimePoint(due);
  if (size > kMaxBatchBytes || offset + size > sizeof(RequestArea::data)) {
    return invalid("malformed ring entry: {} bytes at offset {} do not fit the ring", size, offset);
  }
  if ((request.flags & ~kAllBatchFlags) != 0)
    return invalid("malformed ring entry: flags {:#x}", request.flags);
  const std::uint64_t held = std::exchange(request.number_, number);
  request.repeats_ = held != 0 && held + 1 == number && slot.repeats.load(std::memory_order_relaxed) != 0;
  if (!request.repeats_) request.assign(std::span(requests().data).subspan(offset, size));
  return {};
}

bool RingConsumer::has_reply_room() const {
  const std::uint64_t unread = state().replies_written.load(std::memory_order_relaxed) -
                               requests().replies_read.load(std::memory_order_acquire);
  return unread <= sizeof(ReplyArea::replies) - kReserve;
}

void RingConsumer::reply(std::uint64_t number, const Status& failure) {
  write_reply(number, static_cast<std::uint32_t>(failure.code()),
              shorten(failure.message(), kMaxMessageBytes));
}

void RingConsumer::reply(std::uint64_t number, std::string_view report) {
  write_reply(number, static_cast<std::uint32_t>(Code::kOk), report);
}

void RingConsumer::reply_briefly(std::uint64_t number, const Status& failure) {
  write_reply(number, static_cast<std::uint32_t>(failure.code()), shorten(failure.message(), kMaxBriefBytes));
}

void RingConsumer::reply_findings(std::uint64_t number, std::string_view findings) {
  write_reply(number, ReplyHeader::kFindings, findings);
}

std::size_t RingConsumer::room_for_findings(std::size_t batch_bytes) {
  return kMaxReportBytes - std::max(most_report_bytes(batch_bytes), kMaxMessageBytes) -
         2 * sizeof(ReplyHeader);
}

void RingConsumer::write_reply(std::uint64_t number, std::uint32_t code, std::string_view payload) {
  GANTRY_CHECK(payload.size() <= kMaxReportBytes);
  ReplyArea& area = state();
  std::uint64_t written = area.replies_written.load(std::memory_order_relaxed);
  const ReplyHeader header{number, code, static_cast<std::uint32_t>(payload.size())};
  for (const auto part : {std::span<const std::byte>(std::as_bytes(std::span(&header, 1))),
                          std::as_bytes(std::span(payload))}) {
    for (const std::byte byte : part) area.replies[written++ % area.replies.size()] = byte;
  }
  area.replies_written.store(written, std::memory_order_release);
}

void RingConsumer::wake_producer() const {
  if (const auto* word = begin_waking_producer()) futex_wake(word);
}

const std::atomic<std::uint32_t>* RingConsumer::begin_waking_producer() const {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  std::atomic<std::uint32_t>& asleep = requests().producer_asleep;
  const std::uint32_t how = asleep.load(std::memory_order_relaxed) != 0 ? asleep.exchange(0) : 0;
  if ((how & kOnDoorbell) != 0) doorbell_.ring();
  return (how & kOnFutex) != 0 ? &asleep : nullptr;
}

void RingConsumer::set_asleep(bool asleep) const {
  state().consumer_asleep.store(asleep ? 1 : 0, std::memory_order_relaxed);
  if (asleep) std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace gantry::wire

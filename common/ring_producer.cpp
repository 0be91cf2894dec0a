#include "common/ring_producer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "common/bytes.h"
#include "common/check.h"
#include "common/errors.h"
#include "common/futex.h"

namespace gantry::wire {
namespace {

// Going back to the start early keeps most of the area untouched, and so out of memory.
constexpr std::size_t kWrapAfter = 256 << 10;
// A call's entry takes one cache line, so calls that go back here always have room for a full ring of them.
constexpr std::size_t kWrapCallsAfter = kSlots * kCacheLine;
static_assert(sizeof(CallItem) < kCacheLine);

// The compiler's own prefetch would only read, unless the whole build required newer CPUs.
void prefetch_to_write(const std::byte* line) {
#if defined(__x86_64__)
  asm volatile("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// Gives the offset for a batch when the ring is empty. Batches that take turns each keep a place of their
// own, known by how the first item begins, so that each lands on its own last copy.
// Each home has its own pages, which are slow to reach after a sleep, so that of the latest batch comes
// first.
std::size_t home_of(std::span<const std::byte> items, const RequestArea& area, std::uint64_t number,
                    std::size_t latest) {
  constexpr std::size_t kHomes = 13;  // A prime, so that no cycle of batches keeps taking the same few.
  constexpr std::size_t kHomeBytes = 16 << 10;
  constexpr std::size_t kKeyBytes = sizeof(CopyItem);
  if (items.size() < kKeyBytes || items.size() >= kHomeBytes) return 0;
  for (std::size_t i = 0; i < kHomes; ++i) {
    const std::size_t home = (latest / kHomeBytes + i) % kHomes;
    if (std::memcmp(&area.data[home * kHomeBytes], items.data(), kKeyBytes) == 0) return home * kHomeBytes;
  }
  return number % kHomes * kHomeBytes;
}

}  // namespace

Status check_call_size(std::uint64_t input_bytes, std::uint64_t output_bytes) {
  if (input_bytes <= kMaxCallBytes && output_bytes <= kMaxCallBytes - input_bytes) return {};
  return error(Code::kResourceExhausted,
               "the call's inputs take {} bytes and its outputs {}, over the limit of {} for both; split it",
               input_bytes, output_bytes, kMaxCallBytes);
}

Result<RingProducer> RingProducer::open(int requests, int replies, Descriptor doorbell) {
  auto request_area = Mapping::map(requests, sizeof(RequestArea));
  GANTRY_TRY(request_area);
  auto reply_area = Mapping::map(replies, sizeof(ReplyArea), Mapping::Access::kRead);
  GANTRY_TRY(reply_area);
  return RingProducer(std::move(request_area).value(), std::move(reply_area).value(), std::move(doorbell));
}

std::optional<std::size_t> RingProducer::find_room(std::size_t size, std::uint64_t done,
                                                   std::size_t wrap_after) const {
  if (submitted_ - done >= kSlots) return std::nullopt;
  const std::size_t tail = offsets_[(done + 1) % kSlots];
  const bool wrapped = head_ <= tail;
  const bool fits = head_ + size <= (wrapped ? tail : sizeof(RequestArea::data));
  if (!wrapped && size <= tail && (!fits || tail >= wrap_after)) return 0;
  return fits ? std::optional(head_) : std::nullopt;
}

// A batch often lands on its own last copy. Lines that are left alone stay in the consumer's cache. This
// gives whether any line has changed.
bool RingProducer::copy_changes(std::span<const std::byte> from, std::byte* to) {
  changed_count_ = 0;
  for (std::size_t at = 0; (at = first_difference(from, {to, from.size()}, at)) < from.size();) {
    const std::size_t line = at / kCacheLine * kCacheLine;
    at = std::min(line + kCacheLine, from.size());
    copy_span(from.subspan(line, at - line), to + line);
    if (changed_count_ < changed_lines_.size()) changed_lines_[changed_count_++] = to + line;
  }
  return changed_count_ != 0;
}

void RingProducer::reclaim_lines() {
  while (changed_count_ != 0) prefetch_to_write(changed_lines_[--changed_count_]);
}

bool RingProducer::try_submit(std::span<const std::byte> items, std::uint32_t flags, std::uint64_t seen_abort,
                              std::uint64_t done, TimePoint deadline, TimePoint submitted_at) {
  GANTRY_CHECK(items.size() <= kMaxBatchBytes);
  const std::size_t size = (items.size() / kCacheLine + 1) * kCacheLine;
  const std::size_t latest = offsets_[submitted_ % kSlots];
  const auto offset = done >= submitted_
                          ? home_of(items, requests(), submitted_, latest)
                          : find_room(size, done, (flags & kCall) != 0 ? kWrapCallsAfter : kWrapAfter);
  if (!offset) return false;
  GANTRY_CHECK(*offset + size <= sizeof(RequestArea::data));
  std::byte* place = requests().data.data() + *offset;
  bool repeats = false;
  if (done >= submitted_) {
    repeats = !copy_changes(items, place) && *offset == latest && items.size() == last_size_;
  } else {
    copy_span(items, place);
  }
  last_size_ = items.size();
  head_ = *offset + size;
  ++submitted_;
  offsets_[submitted_ % kSlots] = *offset;

  Slot& slot = requests().slots[submitted_ % kSlots];
  slot.seen_abort.store(seen_abort, std::memory_order_relaxed);
  slot.offset.store(*offset, std::memory_order_relaxed);
  slot.size.store(items.size(), std::memory_order_relaxed);
  slot.flags.store(flags, std::memory_order_relaxed);
  slot.repeats.store(repeats ? 1 : 0, std::memory_order_relaxed);
  const std::chrono::nanoseconds due = std::max(deadline.time_since_epoch(), Duration(1));
  slot.deadline.store(deadline == TimePoint::max() ? 0 : due.count(), std::memory_order_relaxed);
  slot.submitted_at.store(submitted_at.time_since_epoch().count(), std::memory_order_relaxed);
  slot.number.store(submitted_, std::memory_order_release);
  requests().submitted.store(submitted_, std::memory_order_release);
  wake_consumer();
  return true;
}

// A call takes the lowest room that fits, so that no more pages are touched than the calls in flight need.
bool RingProducer::try_call(const CallRequest& call, std::uint64_t done, TimePoint submitted_at) {
  CallItem item{.model = call.model,
                .rows = call.rows,
                .size = call.size,
                .output_bytes = static_cast<std::uint32_t>(call.output_bytes)};
  for (const std::span<const std::byte> input : call.inputs) item.input_bytes += input.size();
  GANTRY_CHECK(item.room_bytes() <= kRowsBytes);

  std::erase_if(calls_, [&](const PlacedCall& each) { return each.number <= done; });
  auto next = calls_.begin();
  for (; next != calls_.end() && item.offset + item.room_bytes() > next->item.offset; ++next)
    item.offset = (next->item.offset + next->item.room_bytes() + kCacheLine - 1) / kCacheLine * kCacheLine;
  if (item.offset + item.room_bytes() > kRowsBytes) return false;

  std::byte* place = requests().rows.data() + item.offset;
  for (const std::span<const std::byte> input : call.inputs) place = copy_span(input, place);
  if (!try_submit(std::as_bytes(std::span(&item, 1)), kCall, 0, done, call.deadline, submitted_at))
    return false;
  calls_.insert(next, {submitted_, item});
  release_unused_rows(calls_.back().item.offset + calls_.back().item.room_bytes());
  return true;
}

// Gives back the pages that no call of late has needed, so that one large call does not keep its memory for
// ever.
void RingProducer::release_unused_rows(std::size_t needed) {
  constexpr std::size_t kCallsBetweenLooks = 64;
  constexpr std::uintptr_t kUnit = 64 << 10;  // A multiple of any page size.
  rows_needed_ = std::max(rows_needed_, needed);
  rows_touched_ = std::max(rows_touched_, needed);
  if (++calls_since_release_ < kCallsBetweenLooks) return;
  const auto base = reinterpret_cast<std::uintptr_t>(requests().rows.data());
  const std::uintptr_t first = (base + rows_needed_ + kUnit - 1) / kUnit * kUnit;
  const std::uintptr_t end = (base + rows_touched_) / kUnit * kUnit;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_REMOVE);
  if (first < end) rows_touched_ = rows_needed_;
  rows_needed_ = calls_since_release_ = 0;
}

CallAnswer RingProducer::answer(std::uint64_t number) const {
  const auto found = std::ranges::find(calls_, number, &PlacedCall::number);
  GANTRY_CHECK(found != calls_.end());
  const CallItem& item = found->item;
  const std::byte* room = requests().rows.data() + item.offset;
  CallAnswer answer{.outputs = {room + item.outputs_offset(), item.output_bytes}};
  std::memcpy(&answer.generation, room + item.answer_offset(), sizeof answer.generation);
  return answer;
}

std::optional<Reply> RingProducer::next_reply() {
  if (replies().replies_written.load(std::memory_order_acquire) == replies_read_) return std::nullopt;
  ReplyHeader header{};
  read_reply_bytes(std::as_writable_bytes(std::span(&header, 1)));
  Reply reply{header.number, code_from_number(header.code),
              std::string(std::min<std::size_t>(header.size, sizeof(ReplyArea::replies)), '\0'),
              header.code == ReplyHeader::kFindings};
  read_reply_bytes(std::as_writable_bytes(std::span(reply.payload)));
  // The consumer may be asleep for want of room.
  requests().replies_read.store(replies_read_, std::memory_order_release);
  wake_consumer();
  return reply;
}

void RingProducer::read_reply_bytes(std::span<std::byte> bytes) {
  const auto& ring = replies().replies;
  for (std::byte& byte : bytes) byte = ring[replies_read_++ % ring.size()];
}

bool RingProducer::announce_sleep() {
  const bool connected = doorbell_.reset();
  requests().producer_asleep.store(kOnDoorbell, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return connected;
}

void RingProducer::sleep_until_done(std::uint64_t number, TimePoint deadline) {
  std::atomic<std::uint32_t>& asleep = requests().producer_asleep;
  const std::uint32_t announced = asleep.fetch_or(kOnFutex) | kOnFutex;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (done() < number) futex_wait(asleep, announced, deadline);
}

void RingProducer::wake_consumer() const {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (replies().consumer_asleep.load(std::memory_order_relaxed) != 0) doorbell_.ring();
}

}  // namespace gantry::wire

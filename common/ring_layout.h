// The two areas of shared memory between one producer (a client, or the supervisor for a gRPC client) and
// one consumer (the worker, or the supervisor while there is none). A change that an older
// daemon could not ignore needs a new kRingVersion.
//
// Batches are numbered from 1, and batch n uses slot n % kSlots. Its slot and bytes stay untouched until it
// is done, so a new worker goes on from `done` with no other state.
//
// Each side publishes with one store after its data is whole, and no lock lives here. A producer that dies
// halfway through a submit has published nothing. A worker that dies halfway through a reply has not
// published it, and the supervisor then settles the batches between `done` and `started` in its place.
//
// A call of a model is numbered as a batch is. Its rows lie in RequestArea::rows, and the consumer writes the
// answer beside them, so that a call which succeeds has no reply and can always be run again.
//
// A side that will sleep sets its flag, fences, and looks again. The other publishes, fences, and rings the
// doorbell socket if the flag is set.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "common/batch_format.h"

namespace gantry::wire {

inline constexpr std::uint32_t kRingVersion = 5;
// Later versions only add to this one, so the daemon serves client libraries from this one on.
inline constexpr std::uint32_t kOldestRingVersion = 1;
// This is also the most batches that a client can have in flight.
inline constexpr std::size_t kSlots = 256;
inline constexpr std::size_t kCacheLine = 64;

enum BatchFlag : std::uint32_t {
  kReport = 1,
  kSpecialize = 2,
  kSafeToRetry = 4,
  kPrepare = 8,
  kCall = 16,     // The slot's bytes are one CallItem.
  kProfile = 32,  // Only a daemon whose Welcome has `examines` takes it.
  kAllBatchFlags = 63
};

// The most bytes that a client's calls in flight can take, inputs and outputs together.
inline constexpr std::size_t kRowsBytes = 64 << 20;

// A call, whose room starts at `offset` in RequestArea::rows. The room holds all rows of each input in turn,
// then at answer_offset() the generation that answered, and then all rows of each output in turn.
struct CallItem {
  std::uint64_t model = 0;  // As v1::ModelInfo numbers it.
  std::uint32_t rows = 0;
  std::uint32_t size = 0;  // The only size of pass that may run the rows, or 0 for any.
  std::uint32_t offset = 0;
  std::uint32_t input_bytes = 0;
  std::uint32_t output_bytes = 0;
  std::uint32_t unused = 0;

  // The answer starts a cache line, so that the two sides never write to the same one.
  std::uint64_t answer_offset() const { return (input_bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }
  std::uint64_t outputs_offset() const { return answer_offset() + sizeof(std::uint64_t); }
  std::uint64_t room_bytes() const { return outputs_offset() + output_bytes; }
};

// The bits of RequestArea::producer_asleep, which say how the producer wants to be woken.
enum Sleep : std::uint32_t {
  kOnDoorbell = 1,
  kOnFutex = 2  // It waits on that word itself, which is the cheaper way for both sides.
};

// Describes one batch, whose items lie at `offset` in RequestArea::data.
struct alignas(kCacheLine) Slot {
  std::atomic<std::uint64_t> number;  // The producer stores this last, to publish the batch.
  // The latest ReplyArea::aborted that the client knew of when it submitted.
  std::atomic<std::uint64_t> seen_abort;
  std::atomic<std::uint32_t> offset;
  std::atomic<std::uint32_t> size;
  std::atomic<std::uint32_t> flags;
  // Not 0 if the items are those of the batch before, so that a consumer that has those need not read them.
  std::atomic<std::uint32_t> repeats;
  std::atomic<std::int64_t> deadline;      // In nanoseconds of CLOCK_MONOTONIC, or 0 for none.
  std::atomic<std::int64_t> submitted_at;  // On the same clock. Only traces read it.
};

// The producer can write all of this at any time, so the consumer trusts none of it.
struct RequestArea {
  alignas(kCacheLine) std::atomic<std::uint64_t> submitted;
  alignas(kCacheLine) std::atomic<std::uint64_t> replies_read;
  alignas(kCacheLine) std::atomic<std::uint32_t> producer_asleep;
  std::array<Slot, kSlots> slots;
  std::array<std::byte, 2 * kMaxBatchBytes> data;
  // Only the pages that calls have used take memory.
  alignas(kCacheLine) std::array<std::byte, kRowsBytes> rows;
};

// Indexes of ReplyArea::signals.
enum Signal : std::size_t {
  kDone,     // The last batch that has ended.
  kProgress  // How many operations have ended, for pacing a long batch.
};

// A batch has a reply only if it failed or asked for a report, and the reply is there before it is done.
// The header is followed by the error's message, or by the encoded report.
// A checked or profiled batch may have one more reply before that, whose code is kFindings and whose payload
// is a v1::Findings.
struct ReplyHeader {
  static constexpr std::uint32_t kFindings = 256;

  std::uint64_t number;
  std::uint32_t code;
  std::uint32_t size;
};

// The producer maps this area read-only.
struct ReplyArea {
  // The device writes these; Signal names them.
  std::array<std::atomic<std::uint64_t>, 2> signals;
  // The last batch given to the device, or refused.
  alignas(kCacheLine) std::atomic<std::uint64_t> started;
  // The first batch of the latest abort or drop. A batch whose seen_abort is lower does not run.
  std::atomic<std::uint64_t> aborted;
  // Whether what has started and is not done is calls. It is never both calls and batches.
  std::atomic<bool> calling;
  alignas(kCacheLine) std::atomic<std::uint64_t> replies_written;
  std::atomic<std::uint32_t> consumer_asleep;
  // The most clients that have lately had work under way at one time. A client does not spin in a crowd.
  std::atomic<std::uint32_t> busy_clients;
  // When the worker was last seen awake while this client had no work, in nanoseconds of CLOCK_MONOTONIC. A
  // recent time spares the client a system call to learn whether the daemon is still there.
  std::atomic<std::int64_t> alive_at;
  alignas(kCacheLine) std::array<std::byte, 512 << 10> replies;
  // The batches that the client has prepared, kept by one worker for the next.
  std::atomic<std::uint64_t> prepared_bytes;
  std::array<std::byte, 2 * kMaxBatchBytes> prepared;
};

// The most buffer bytes in one request or response on a socket. gRPC's default limit is 4 MiB a message.
inline constexpr std::size_t kMaxChunkBytes = 2 << 20;
// A gRPC stream has this many places for batches that it repeats, each of up to so many bytes.
inline constexpr std::uint32_t kKeptBatches = 16;
inline constexpr std::size_t kMaxKeptBytes = 64 << 10;
// The largest request that the daemon reads from either socket.
inline constexpr std::size_t kMaxRequestBytes = 64 << 20;

}  // namespace gantry::wire

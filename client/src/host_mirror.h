// Gives host buffers over gRPC the behaviour that they have in shared memory.
//
// The program's copy of each buffer has a shadow: what the daemon is known to hold. With a batch go the
// bytes that it uses and the program has changed. Back come the bytes that it may write. Where it
// need not write them all, only those that changed reach the program, which may have been working on the
// rest.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "client/src/batch_uses.h"
#include "gantry/v1/batch.pb.h"

namespace gantry::detail {

// A gRPC client's state owns the mirror, and only the client's thread uses it.
class HostMirror {
 public:
  // Starts to mirror a new buffer. Its memory must stay mapped until remove().
  void add(std::uint64_t handle, std::span<std::byte> memory);
  void remove(std::uint64_t handle) { buffers_.erase(handle); }

  // Notes what the batch uses. Gives the number of a batch that must be done before attach(), or 0: its
  // outputs would otherwise overwrite what the program has changed since.
  std::uint64_t scan(std::span<const std::byte> items, std::uint64_t done);
  // Sets the inputs and outputs of the batch last scanned, which will have this number.
  void attach(v1::Submit& submit, std::uint64_t number);
  // Takes the inputs that attach() has set into the shadows. It can wait until they are on their way, but
  // must come before any other call.
  void note_sent(const v1::Submit& submit);
  // Takes bytes that have come back with a batch into the shadow and the program's copy.
  void apply(const v1::Chunk& output);

 private:
  struct Span {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };
  struct Buffer {
    std::span<std::byte> memory;
    std::vector<std::byte> shadow;
    // Covers the outputs that are on their way, and the last batch that has any.
    Span awaited{};
    std::uint64_t awaited_batch = 0;
    Touch awaited_touch = Touch::kWriteAll;
  };
  struct Use {
    bool covers(const Use& other) const {
      return handle == other.handle && span.begin <= other.span.begin && other.span.end <= span.end &&
             touch >= other.touch;
    }

    std::uint64_t handle;
    Buffer* buffer;
    Span span;
    Touch touch;
  };

  void note(wire::Place place, std::uint64_t size, Touch touch);
  // Drops the uses that another covers, and joins those of one kind that meet or overlap.
  void merge_uses();
  static Span changed(const Use& use);

  std::unordered_map<std::uint64_t, Buffer> buffers_;
  // Has bit h % 64 set for each handle h that has been added, which rules out most device buffers at once.
  std::uint64_t filter_ = 0;
  std::vector<Use> uses_;
};

}  // namespace gantry::detail

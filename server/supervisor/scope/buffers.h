// The buffers that one Scope owns. Published buffers are in Subscriptions.
#pragma once

#include "server/supervisor/memory/arena.h"
#include "server/supervisor/scope/handles.h"

namespace gantry::supervisor {

// Records where each buffer lies, has the worker make and unmap the memory, and counts the bytes. A Scope
// owns it, and only the event loop's thread uses it. Scope explains the callbacks, and `after`.
class Buffers {
 public:
  struct Buffer {
    Arena::Placement placement;  // Of the buffer with its margins.
    std::uint64_t size;
    std::uint64_t margin = 0;  // The bytes on each side.
    std::uint64_t last_batch = kEveryBatch;
    v1::BufferLabel label{};
    bool mapped = false;  // It is noted only for a buffer with margins.

    std::uint64_t address() const { return placement.address + margin; }
    std::uint64_t size_with_margins() const { return size + 2 * margin; }
    std::uint64_t device_bytes() const { return placement.segment->extent.host() ? 0 : size; }
  };

  Buffers(const Owner& owner, Handles& handles) : owner_(owner), handles_(handles) {}
  ~Buffers();

  // Makes a zeroed buffer. A failure at any step leaves nothing behind.
  Status create(const v1::CreateBuffer& request, const OnResult<Handle>& done);
  // Gives NOT_FOUND unless new batches may use the buffer. The next four methods need a buffer that it
  // finds.
  Result<const Buffer*> find(Handle handle) const;
  Status label(const v1::BufferLabel& label, const OnStatus& done);
  void note_mapped(Handle handle, const OnStatus& done);
  void free(Handle handle, std::uint64_t after, const OnStatus& done);
  // Takes a buffer that has a segment to itself out of the scope and out of the worker. Its memory and its
  // addresses become the caller's.
  void give_up(Handle handle, std::uint64_t after, const OnResult<Edition>& done);

  // A freed buffer counts until its last batch is done.
  std::size_t count() const { return buffers_.size(); }
  std::uint64_t bytes() const { return bytes_; }
  const Arena& arena() const { return arena_; }
  void describe(protocol::AddClient& message) const;

 private:
  void add(const Buffer& buffer, bool zero, const OnResult<Handle>& done);
  // Gives the worker a buffer again, with other notes on it.
  void revise(Handle handle, Buffer revised, const OnStatus& done);
  Buffer forget(Handle handle);
  void release_memory(const Buffer& buffer);

  const Owner& owner_;
  Handles& handles_;
  Arena arena_{owner_.gpu.device_memory, owner_.gpu.host_memory, owner_.services.mappings};
  std::map<Handle, Buffer> buffers_;
  std::uint64_t bytes_ = 0;
  std::uint64_t margin_bytes_ = 0;
};

}  // namespace gantry::supervisor

// What handles mean, as the supervisor records it. A worker's Scope is a copy of this one.
#pragma once

#include "server/supervisor/scope/buffers.h"
#include "server/supervisor/scope/kernels.h"
#include "server/supervisor/scope/subscriptions.h"

namespace gantry::supervisor {

// One owner's kernels, buffers and subscriptions, and the operations that span them: a buffer handle may name
// a buffer or a subscription. A Client owns one, but a scope knows nothing of connections or rings. Only the
// event loop's thread uses it.
//
// A change is recorded when the worker has confirmed it. So a new worker is first given what is recorded, and
// then the calls that its predecessor left unanswered.
//
// Here and in the parts, a method that returns an error has changed nothing and never calls `done`. Otherwise
// it calls `done` once, unless the scope is destroyed first. The owner starts its next operation only after
// that. `after` is the last batch that comes before the operation.
class Scope {
 public:
  explicit Scope(Owner owner) : owner_(std::move(owner)) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // These two add the limits on the number of handles to Buffers::create() and Subscriptions::open().
  Status create_buffer(const v1::CreateBuffer& request, const OnResult<Handle>& done);
  Status open_published(const v1::OpenPublished& request, Handle kept, const OnResult<v1::Publication>& done);
  // As Buffers::find(), but the error for a published buffer says that it is read-only.
  Result<const Buffers::Buffer*> find_writable(Handle handle) const;
  Status free_buffer(Handle handle, std::uint64_t after, const OnStatus& done);
  Status label_buffer(const v1::BufferLabel& label, const OnStatus& done);
  // The handle must be one that find_writable() finds.
  void note_mapped(Handle handle, const OnStatus& done) { buffers_.note_mapped(handle, done); }
  Status write(v1::Chunk chunk, std::uint64_t after, const OnStatus& done);
  Status read(const v1::Range& range, std::uint64_t after, const OnResult<v1::Chunk>& done);
  // Turns a buffer into a publication's next generation. `done` is called when every follower has switched.
  Status publish(const v1::Publish& request, std::uint64_t after, const OnResult<v1::Publication>& done);
  // Takes a buffer of that size out of the scope, to be a model's weights.
  Status give_up_weights(Handle handle, std::uint64_t size, std::uint64_t after,
                         const OnResult<Edition>& done);

  // A new worker must map the segments that have a descriptor, and is then given the description. A segment
  // with no descriptor is being made or unmapped.
  void for_each_segment(
      const std::function<void(const protocol::Segment&, const SharedDescriptor&)>& visit) const;
  void describe(protocol::AddClient& message) const;

  Handles& handles() { return handles_; }
  Kernels& kernels() { return kernels_; }
  const Buffers& buffers() const { return buffers_; }
  Subscriptions& subscriptions() { return subscriptions_; }

 private:
  Status check_buffer_count() const;
  Result<const Buffers::Buffer*> find_publishable(Handle handle) const;
  Status locate(Handle handle, std::uint64_t offset, std::uint64_t size, std::uint64_t after,
                protocol::Transfer& transfer) const;

  Owner owner_;
  Handles handles_{owner_};
  Kernels kernels_{owner_, handles_};
  Buffers buffers_{owner_, handles_};
  Subscriptions subscriptions_{owner_, handles_};
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace gantry::supervisor

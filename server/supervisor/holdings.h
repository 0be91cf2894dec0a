// The kernels and buffers that one client holds, and the requests that change them.
// Only the supervisor's thread uses it, with one request at a time.
//
// A change is recorded here when the worker has confirmed it. So a new worker is first given what is
// recorded, and then the calls that its predecessor left unanswered.
#pragma once

#include <map>

#include "common/handle.h"
#include "server/supervisor/call_queue.h"
#include "server/supervisor/client_rings.h"
#include "server/supervisor/identity.h"
#include "server/supervisor/services.h"

namespace gantry::supervisor {

// The descriptors are borrowed for the call.
using Respond = std::function<void(Result<v1::AttachResponse>, std::span<const int>)>;

class Holdings {
 public:
  struct Kernel {
    SharedDefinition definition;
    std::uint64_t last_batch = kEveryBatch;
    std::vector<SharedDefinition> reloading{};
  };

  Holdings(Services& services, std::uint64_t client, Identity identity, const ClientRings& rings,
           CallQueue& calls, Respond respond);
  ~Holdings();

  // Leads to one call of `respond`, now or later.
  void handle(v1::AttachRequest request);
  // The kernels, of which there is at least one, switch together. Batches up to `after` run the old code.
  using NewCode = std::map<Handle, SharedDefinition>;
  void reload(const NewCode& changes, std::uint64_t after, const std::function<void(const Status&)>& done);

  void describe(protocol::AddClient& client) const;
  const Arena& arena() const { return arena_; }
  const std::map<Handle, Kernel>& kernels() const { return kernels_; }
  // Of a kernel, or of a reload in progress.
  SharedDefinition find_definition(const std::string& digest) const;

 private:
  struct Buffer {
    Arena::Placement placement;
    std::uint64_t size;
    std::uint64_t last_batch = kEveryBatch;
  };

  // An error from one of these is the response.
  Status define_kernel(v1::KernelDefinition kernel);
  Status reload_kernel(const v1::ReloadKernel& request);
  Status evict_kernel(Handle handle);
  Status release_kernel(Handle handle);
  Status create_buffer(const v1::CreateBuffer& request);
  Status free_buffer(Handle handle);
  Status write_buffer(v1::Chunk chunk);
  Status read_buffer(const v1::Range& range);

  void add_buffer(const Buffer& buffer, bool zero);
  void release_memory(const Buffer& buffer);
  Result<protocol::Transfer> locate(Handle handle, std::uint64_t offset, std::uint64_t size);
  Result<Kernel*> find_kernel(Handle handle);
  Result<Buffer*> find_buffer(Handle handle);
  Handle new_handle();
  // Responds once later batches cannot use the handle, and calls `drained` when earlier ones are done.
  void retire(Handle handle, std::uint64_t& last_batch, const std::function<void()>& drained);
  void call(protocol::ToWorker request, OnAnswer on_answer);
  void respond(Result<v1::AttachResponse> response) const { respond_(std::move(response), {}); }
  void respond(const Answer& answer, v1::AttachResponse response) const;
  v1::AttachResponse cache_change(std::uint64_t evicted) const;

  Services& services_;
  std::uint64_t client_;
  Identity identity_;
  const ClientRings& rings_;
  CallQueue& calls_;
  Respond respond_;

  Arena arena_;
  std::map<Handle, Kernel> kernels_;
  std::map<Handle, Buffer> buffers_;
  std::uint64_t buffer_bytes_ = 0;
  RangeAllocator slots_{0, Handle::kSlots};
};

}  // namespace gantry::supervisor

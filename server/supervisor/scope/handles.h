// The numbering of one Scope's kernels and buffers, and what all parts of a scope are given.
#pragma once

#include <set>

#include "common/handle.h"
#include "server/supervisor/services.h"

namespace gantry::supervisor {

// What a Scope needs of whoever owns it. The owner need not be a client.
struct Owner {
  Services& services;
  Gpu& gpu;
  Identity identity;
  CallQueue& calls;
  // Gives the number of the owner's latest batch that a worker has begun.
  std::function<std::uint64_t()> last_started;
  bool checked = false;  // Its buffers get margins.
};

using OnStatus = std::function<void(const Status&)>;
template <typename Value>
using OnResult = std::function<void(Result<Value>)>;

// Hands out handles, and takes each back once no batch can use it. Kernels and buffers share one table of
// slots. A Scope owns it, and only the event loop's thread uses it.
class Handles {
 public:
  explicit Handles(const Owner& owner) : owner_(owner) {}

  // Sets aside the handles that a client had on an earlier connection, as far as the limits allow, so that
  // take() can give them out again. Call it before any take().
  void keep(const google::protobuf::RepeatedField<std::uint64_t>& handles);
  // How many handles are set aside and not yet taken.
  std::size_t kept() const { return kept_.size(); }

  // Gives a new handle, which cannot fail, or else the one named in `kept`, if it is set aside.
  Result<Handle> take(Handle kept = {});
  // Undoes take(kept), for a handle that no batch has been able to use.
  void give_back(Handle handle, Handle kept = {});

  // Has the worker hide the handle from the batches that follow `after`, and then calls `retired`. Once the
  // batches up to `after` are done, it frees the slot and calls `drained`, which may come first. Gives the
  // last batch that may use the handle.
  std::uint64_t retire(Handle handle, std::uint64_t after, const loop::Callback& drained,
                       const OnStatus& retired);

 private:
  const Owner& owner_;
  std::set<Handle> kept_;
  RangeAllocator slots_{0, Handle::kSlots};
};

}  // namespace gantry::supervisor

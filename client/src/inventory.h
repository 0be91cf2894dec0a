// What a client holds in the daemon, so that it can be set up again in the next daemon, or be reported as
// lost. A ClientState owns the inventory, and only the client's thread uses it.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "gantry/scalar_type.h"
#include "gantry/status.h"
#include "gantry/v1/session.pb.h"

namespace gantry::detail {

// What the program has said of one of its buffers; see Client::label().
struct BufferLabel {
  std::string name{};
  std::optional<ScalarType> type{};
};

class Inventory {
 public:
  // Learns from a request that has succeeded.
  void note(v1::AttachRequest request, const v1::AttachResponse& response);
  // Forgets a handle. Gives false if the present daemon does not have it.
  bool remove(std::uint64_t handle);

  // Marks every handle as lost, until note() learns that it has been restored.
  void lose_all();
  bool any_lost() const { return lost_ > 0; }
  bool is_lost(std::uint64_t handle) const;
  // Gives the lost handles that an encoded batch uses.
  std::vector<std::uint64_t> lost_in(std::span<const std::byte> items) const;
  // Gives the handles that a request can bring back: those of kernels and published buffers.
  std::vector<std::uint64_t> restorable() const;
  // Gives the request that brings a handle back, or nothing for a buffer of the client's own.
  const std::optional<v1::AttachRequest>& restorer(std::uint64_t handle) const {
    return entries_.at(handle).restorer;
  }
  // Gives null unless the handle is a kernel's.
  const v1::KernelDefinition* kernel(std::uint64_t handle) const;
  // Gives nothing unless the handle is a buffer's, which may be a published one.
  std::optional<std::uint64_t> size_of(std::uint64_t handle) const;
  // The handle must be one that the inventory has.
  const BufferLabel& label(std::uint64_t handle) const { return entries_.at(handle).label; }
  void set_label(std::uint64_t handle, BufferLabel label) { entries_.at(handle).label = std::move(label); }

 private:
  struct Entry {
    std::optional<v1::AttachRequest> restorer;
    std::optional<std::uint64_t> size;
    bool lost = false;
    BufferLabel label{};
  };

  void add(std::uint64_t handle, std::optional<v1::AttachRequest> restorer,
           std::optional<std::uint64_t> size = {});

  std::map<std::uint64_t, Entry> entries_;
  std::size_t lost_ = 0;
};

}  // namespace gantry::detail

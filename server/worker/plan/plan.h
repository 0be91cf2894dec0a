// A validated batch, as the operations that a device runs.
#pragma once

#include <optional>

#include "server/worker/code/kernel_cache.h"
#include "server/worker/plan/scope.h"

namespace gantry::worker {

// An Executable owns it, and the Planner fills it. It points at sites and variants that it does not own, so
// it is good until its basis changes or, once its batch has started, until that batch is done.
struct Plan {
  static constexpr std::uint32_t kNoOp = UINT32_MAX;

  // What a plan depends on beside its batch.
  struct Basis {
    CacheEpoch epoch;
    std::uint64_t scope_changes = 0;

    friend bool operator==(const Basis&, const Basis&) = default;
  };

  struct Launch {
    const LaunchSite* site = nullptr;
    // The offsets of the launch's bytes in the batch, and the index of its operation.
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::uint32_t op = kNoOp;
    Variant* variant = nullptr;
    Resolution resolved = Resolution::kSite;
    bool pdl = false;
    // If the launch lost its PDL flag, the count to add to once the batch runs.
    std::uint64_t* pdl_drops = nullptr;
  };

  // An empty launch, copy or fill has no operation.
  std::vector<device::Op> ops;
  std::vector<Variant*> op_variants;  // One for each operation; null unless that is a launch.
  std::vector<std::uint64_t> params;  // What the operations' params point into.
  std::vector<Launch> launches;
  // For each item of the batch, the index of its first operation, which is the next item's if it has none.
  std::vector<std::uint32_t> first_ops;
  // Set if the plan may serve a later batch too, for as long as this stays the basis.
  std::optional<Basis> basis;
  // The batch's *shape* is a hash of all that a graph cannot patch. Its *layout* is a sum of hashes of the
  // launches' geometry, which a graph can patch, but slowly.
  std::uint64_t shape = 0;
  std::uint64_t layout = 0;
  // A planner never gives two contents the same version. The plan differs from `version_before` only in
  // `changed_ops`; that version is 0 if the plan was made from the start.
  std::uint64_t version = 0;
  std::uint64_t version_before = 0;
  std::vector<std::uint32_t> changed_ops;
  std::uint32_t kernels = 0;  // The operations that are not transfers.
  std::uint32_t site_hits = 0;
  std::uint32_t pdl_dropped = 0;
  // The plan was made for an earlier batch, so this batch's launches have not been looked up.
  bool reused = false;
  // One of the launches must never run in a graph.
  bool no_replay = false;
};

}  // namespace gantry::worker

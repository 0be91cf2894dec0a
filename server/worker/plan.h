// A validated batch, ready for the device. It points at variants that it does not own, so it is good until
// the next eviction or, once its batch has started, until that batch is done.
#pragma once

#include <vector>

#include "server/device/op.h"
#include "server/worker/variant.h"

namespace gantry::worker {

class LaunchSite;

struct Plan {
  static constexpr std::uint32_t kNoOp = UINT32_MAX;

  struct Launch {
    const LaunchSite* site = nullptr;
    // Where it lies in the batch, and the index of its operation.
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::uint32_t op = kNoOp;
    Variant* variant = nullptr;
    Resolution resolved = Resolution::kSite;
    bool pdl = false;
    // The count that a dropped PDL flag adds to, once the batch runs.
    std::uint64_t* pdl_drops = nullptr;
  };

  // Empty launches, copies and fills have no operation.
  std::vector<device::Op> ops;
  std::vector<Variant*> op_variants;  // One for each operation; null for a copy or a fill.
  std::vector<std::uint64_t> params;  // What the operations' params point into.
  std::vector<Launch> launches;
  // A hash of what a graph cannot patch.
  std::uint64_t shape = 0;
  // No other plan of this client has had this version, nor has this one with other contents. It differs from
  // the version before only in the operations listed; 0 if there was none.
  std::uint64_t version = 0;
  std::uint64_t version_before = 0;
  std::vector<std::uint32_t> changed_ops;
  std::uint32_t kernels = 0;
  std::uint32_t site_hits = 0;
  std::uint32_t pdl_dropped = 0;
};

}  // namespace gantry::worker

// Tenants that run the chain: as clients of the benchmark's daemon, or with a hand-built graph each.
#pragma once

#include "bench/mps.h"
#include "bench/tenants/tenants.h"

namespace gantry::bench {

inline Tenants chain_clients(const Bench& bench) {
  return {bench, Peer::in_role("tenant", {"chain", "shm", bench.daemon.options().runtime_dir}),
          bench.daemon.process().pid()};
}

// Without `mps`, each has a context of its own.
inline Tenants chain_graphs(const Bench& bench, const Mps* mps = nullptr) {
  const auto command = Peer::in_role("tenant", {"chain", mps != nullptr ? "mps" : "apart",
                                                bench.shm.device().target, bench.daemon.folder()});
  return {bench, mps != nullptr ? mps->wrap(command) : command, mps != nullptr ? mps->pid() : 0};
}

}  // namespace gantry::bench

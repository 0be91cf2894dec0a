// Tenants that run the chain: as clients of the benchmark's daemon, or each with a hand-built graph or a
// launch loop.
#pragma once

#include "bench/mps.h"
#include "bench/tenants/tenants.h"

namespace gantry::bench {

// The transport is "shm" or "grpc".
inline Tenants chain_clients(const Bench& bench, const char* transport = "shm") {
  return {bench, Peer::in_role("tenant", {"chain", transport, bench.daemon.options().runtime_dir}),
          bench.daemon.process().pid()};
}

// Without `mps`, each has a context of its own.
inline Tenants chain_graphs(const Bench& bench, const Mps* mps = nullptr) {
  const auto command = Peer::in_role("tenant", {"chain", mps != nullptr ? "mps" : "apart",
                                                bench.shm.device().target, bench.daemon.folder()});
  return {bench, mps != nullptr ? mps->wrap(command) : command, mps != nullptr ? mps->pid() : 0};
}

inline Tenants chain_loops(const Bench& bench) {
  return {bench, Peer::in_role("tenant", {"loop", "apart", bench.shm.device().target, bench.daemon.folder()}),
          0};
}

}  // namespace gantry::bench

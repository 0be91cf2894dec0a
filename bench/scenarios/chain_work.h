// The chain as a contender.
#pragma once

#include <string>

#include "bench/direct/direct.h"
#include "bench/measure.h"
#include "bench/scenarios/chain_runs.h"
#include "client/src/local_daemon.h"

namespace gantry::bench {

// The client builds its batch anew each time, and that is timed too. The first run's variants are loaded.
Result<Contender> chain_through(Client& client, const Chain& chain, const std::string& name);
// The same with a client of its own.
Result<Contender> chain_through(const ConnectOptions& options, const Chain& chain, const std::string& name);
// The same, and the worker's time is measured. The daemon does nothing else meanwhile.
Result<Contender> chain_through(const detail::LocalDaemon& daemon, const Chain& chain,
                                const std::string& name);
// Of the chain's changes, it follows only `changing`.
Result<Contender> chain_in_process(Direct& direct, Launcher launcher, const Chain& chain,
                                   const std::string& name, Wait wait = Wait::kInDriver);
// The same as a graph, with the fastest way of waiting.
Result<Contender> chain_as_graph(Direct& direct, const Chain& chain, const std::string& name);

// For Contender::worker_seconds.
std::function<Result<double>()> worker_clock(const detail::LocalDaemon& daemon);

}  // namespace gantry::bench

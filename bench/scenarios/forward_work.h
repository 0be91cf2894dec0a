// The example's forward pass, from positions in host memory to evaluations in host memory.
//
// A contender has a case for each of the rungs, named "SCENARIO/POSITIONS/HOW". What it is given outlives it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "bench/direct/direct.h"
#include "bench/direct/pass_way.h"
#include "bench/measure.h"
#include "client/examples/checker.h"
#include "client/examples/network.h"

namespace gantry::bench {

struct Passes {
  std::string_view scenario;
  std::span<const example::Rung> rungs;
  example::Checker& checker;

  std::string name(const example::Rung& rung, std::string_view how) const;
};

// The buffers of a network for the baselines, with the weights in place.
Result<example::Memory> allocate_network(Direct& direct, const example::Weights& weights,
                                         std::size_t positions);

// `batches` has one for each of the network's rungs, or is empty for the network's own.
Contender forward_through(Client& client, const example::Network& network, const Passes& passes,
                          std::string_view how, std::span<const Batch> batches = {});
// `ways` has one for each of the rungs, or is empty for the driver's copies and its wait.
Result<Contender> forward_in_process(Direct& direct, Launcher launcher, const example::Memory& memory,
                                     const Passes& passes, std::span<const PassWay> ways = {});
// Tries the ways of running one rung as a graph.
Result<PassWay> fastest_graph_way(Direct& direct, const example::Memory& memory, const Passes& one_rung);

}  // namespace gantry::bench

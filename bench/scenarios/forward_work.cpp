#include "bench/scenarios/forward_work.h"

#include <memory>
#include <optional>
#include <vector>

#include "common/errors.h"

namespace gantry::bench {
namespace {

using example::Evaluation;
using example::Position;

// All but the timed part. `poison` copies evaluations to the device.
Contender checked(const Passes& passes, std::string_view how, Position* positions, Evaluation* evaluations,
                  const std::function<Status(std::span<const Evaluation>)>& poison) {
  Contender contender;
  for (const example::Rung& rung : passes.rungs) contender.cases.push_back(passes.name(rung, how));
  contender.prepare = [=](std::size_t i) {
    const std::size_t count = passes.rungs[i].positions;
    passes.checker.deal({positions, count}, {evaluations, count});
    return poison({evaluations, count});
  };
  // Over gRPC, bytes that have not changed are not sent.
  contender.refresh = [=](std::size_t i) {
    std::rotate(positions, positions + 1, positions + passes.rungs[i].positions);
  };
  contender.check = [=](std::size_t i) {
    const std::size_t count = passes.rungs[i].positions;
    return passes.checker.judge({positions, count}, {evaluations, count}).status();
  };
  return contender;
}

}  // namespace

std::string Passes::name(const example::Rung& rung, std::string_view how) const {
  return fmt::format("{}/{}/{}", scenario, rung.positions, how);
}

Result<example::Memory> allocate_network(Direct& direct, const example::Weights& weights,
                                         std::size_t positions) {
  const auto inputs = direct.allocate_pinned(positions * sizeof(Position));
  GANTRY_TRY(inputs);
  const auto outputs = direct.allocate_pinned(positions * sizeof(Evaluation));
  GANTRY_TRY(outputs);
  example::Memory memory;
  memory.host_positions = *inputs;
  memory.host_evaluations = *outputs;
  for (const auto& [view, bytes] : example::device_buffers(memory, positions)) {
    const auto buffer = direct.allocate(bytes);
    GANTRY_TRY(buffer);
    *view = *buffer;
  }
  GANTRY_TRY(direct.write(memory.weights, std::as_bytes(weights.values())));
  return memory;
}

Contender forward_through(Client& client, const example::Network& network, const Passes& passes,
                          std::string_view how, std::span<const Batch> batches) {
  std::vector<const Batch*> chosen;
  for (const example::Rung& rung : passes.rungs) {
    const auto index = std::ranges::find(network.ladder(), rung.positions, &example::Rung::positions) -
                       network.ladder().begin();
    chosen.push_back(batches.empty() ? network.pass(rung.positions).value() : &batches[index]);
  }
  const auto ticket = std::make_shared<std::optional<Ticket>>();
  Contender contender =
      checked(passes, how, network.positions().data(), network.evaluations().data(),
              [&](auto poison) { return client.write(network.memory().evaluations, poison); });
  contender.issue = [&client, chosen, ticket](std::size_t i) {
    *ticket = client.submit(*chosen[i]);
    return Status();
  };
  contender.wait = [ticket] { return (*ticket)->wait(); };
  contender.replays = [&client, chosen](std::size_t i) { return is_replayed(client, *chosen[i]); };
  return contender;
}

Result<Contender> forward_in_process(Direct& direct, Launcher launcher, const example::Memory& memory,
                                     const Passes& passes, std::span<const PassWay> ways) {
  struct State {
    std::vector<PassWay> ways;
    std::vector<std::unique_ptr<Program>> programs{};
    PassWay issued{};
    AwaitedOutputs outputs{};
  };
  const auto state = std::make_shared<State>(State{{ways.begin(), ways.end()}});
  state->ways.resize(passes.rungs.size());
  const auto kernels = example::kernel_specs();
  for (std::size_t i = 0; i < passes.rungs.size(); ++i) {
    const Recording pass = record_pass(kernels, memory, passes.rungs[i], state->ways[i].copies);
    GANTRY_TRY(move_into(state->programs.emplace_back(), direct.prepare(pass, launcher)));
  }
  Contender contender =
      checked(passes, to_string(launcher), reinterpret_cast<Position*>(address_of(memory.host_positions)),
              reinterpret_cast<Evaluation*>(address_of(memory.host_evaluations)),
              [&](auto poison) { return direct.write(memory.evaluations, std::as_bytes(poison)); });
  for (const PassWay& way : ways) contender.ways.push_back(way.name());
  contender.issue = [state, rungs = passes.rungs, outputs = memory.host_evaluations](std::size_t i) {
    state->issued = state->ways[i];
    if (state->issued.on_outputs) state->outputs.expect(outputs, rungs[i].positions);
    return state->programs[i]->issue();
  };
  contender.wait = [state, &direct] {
    if (!state->issued.on_outputs) return direct.wait(state->issued.wait);
    return watch_until([&] { return state->outputs.arrived(); }, state->issued.wait);
  };
  return contender;
}

Result<PassWay> fastest_graph_way(Direct& direct, const example::Memory& memory, const Passes& one_rung) {
  std::vector<Contender> graphs;
  for (const PassWay& way : kLoneWays) {
    GANTRY_TRY(move_into(graphs.emplace_back(),
                         forward_in_process(direct, Launcher::kGraph, memory, one_rung, {&way, 1})));
    graphs.back().cases[0] += " with " + way.name();
  }
  const auto fastest = find_fastest(graphs);
  GANTRY_TRY(fastest);
  return kLoneWays[*fastest];
}

}  // namespace gantry::bench

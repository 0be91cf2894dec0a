#include "bench/scenarios/chain_work.h"

#include <memory>
#include <optional>

#include "client/src/internals.h"
#include "common/errors.h"

namespace gantry::bench {

Result<Contender> chain_through(Client& client, const Chain& chain, const std::string& name) {
  ChainRuns runs(chain);
  auto step = client.kernel(runs.kernel());
  GANTRY_TRY(step);
  auto x = client.buffer<float>(ChainRuns::kBufferElements);
  GANTRY_TRY(x);
  struct State {
    Kernel step;
    Buffer<float> x;
    ChainRuns runs;
    Batch batch{};
    std::optional<Ticket> ticket{};
  };
  const auto state = std::make_shared<State>(State{std::move(*step), std::move(*x), std::move(runs)});
  state->runs.add_items(state->batch, state->step, state->x);
  GANTRY_TRY(client.specialize(state->batch).wait());
  return Contender{
      .cases = {name},
      .prepare = [state, &client](std::size_t) { return client.write(state->x, state->runs.reset()); },
      .issue =
          [state, &client](std::size_t) {
            state->runs.next();
            state->batch.clear();
            state->runs.add_items(state->batch, state->step, state->x);
            state->ticket = client.submit(state->batch);
            return Status();
          },
      .wait = [state] { return state->ticket->wait(); },
      .check = [state, &client](std::size_t) -> Status {
        GANTRY_TRY(client.read(state->x, state->runs.values()));
        return state->runs.check();
      },
      .replays = [state, &client](std::size_t) { return is_replayed(client, state->batch); }};
}

Result<Contender> chain_through(const ConnectOptions& options, const Chain& chain, const std::string& name) {
  auto connected = connect(options);
  GANTRY_TRY(connected);
  const auto client = std::make_shared<Client>(std::move(connected).value());
  auto contender = chain_through(*client, chain, name);
  GANTRY_TRY(contender);
  contender->check = [client, check = contender->check](std::size_t which) { return check(which); };
  return contender;
}

Result<Contender> chain_through(const detail::LocalDaemon& daemon, const Chain& chain,
                                const std::string& name) {
  auto contender = chain_through(daemon.options(), chain, name);
  GANTRY_TRY(contender);
  contender->worker_seconds = worker_clock(daemon);
  return contender;
}

Result<Contender> chain_in_process(Direct& direct, Launcher launcher, const Chain& chain,
                                   const std::string& name, Wait wait) {
  const auto x = direct.allocate(ChainRuns::kBufferElements * sizeof(float));
  GANTRY_TRY(x);
  const auto runs = std::make_shared<ChainRuns>(chain);
  Recording recording;
  runs->add_items(recording, runs->kernel(), *x);
  auto prepared = direct.prepare(recording, launcher);
  GANTRY_TRY(prepared);
  const std::shared_ptr<Program> program = std::move(*prepared);
  return Contender{.cases = {name},
                   .prepare = [runs, x = *x, &direct](
                                  std::size_t) { return direct.write(x, std::as_bytes(runs->reset())); },
                   .issue = [runs, program, chain](std::size_t) -> Status {
                     runs->next();
                     for (std::size_t i = 0; i < chain.changing; ++i) {
                       GANTRY_TRY(program->set(runs->changing(i), ChainRuns::kAmountParam, runs->amount()));
                     }
                     return program->issue();
                   },
                   .wait = [&direct, wait] { return direct.wait(wait); },
                   .check = [runs, x = *x, &direct](std::size_t) -> Status {
                     GANTRY_TRY(direct.read(x, std::as_writable_bytes(runs->values())));
                     return runs->check();
                   }};
}

Result<Contender> chain_as_graph(Direct& direct, const Chain& chain, const std::string& name) {
  std::vector<Contender> graphs;
  for (const Wait wait : kBusyWaits) {
    GANTRY_TRY(
        move_into(graphs.emplace_back(), chain_in_process(direct, Launcher::kGraph, chain, name, wait)));
    graphs.back().ways.emplace_back(to_string(wait));
  }
  const auto fastest = find_fastest(graphs);
  GANTRY_TRY(fastest);
  return graphs[*fastest];
}

std::function<Result<double>()> worker_clock(const detail::LocalDaemon& daemon) {
  return [options = daemon.options()]() -> Result<double> {
    const auto status = detail::get_status(options);
    GANTRY_TRY(status);
    return status->dispatch_seconds();
  };
}

}  // namespace gantry::bench

// A lone caller of the example's model, beside a process that has the network to itself.
// A worker's speed depends on where its thread and its memory happen to lie, so several daemons take a turn.
#include "bench/calls/served_model.h"

namespace gantry::bench {
namespace {

// Each run has a new position, and its answer is checked outside the timed part.
Result<Contender> lone_caller(std::string name, const std::string& file,
                              std::function<Status(Questions&)> call) {
  struct State {
    Questions questions;
    bool answered = false;
    Status verdict{};

    Status next() {
      if (std::exchange(answered, false) && verdict.ok()) verdict = questions.check();
      questions.deal(1);
      return verdict;
    }
  };
  auto questions = Questions::load(file, 1);
  GANTRY_TRY(questions);
  const auto state = std::make_shared<State>(State{std::move(questions).value()});
  return Contender{.cases = {std::move(name)},
                   .prepare = [state](std::size_t) { return state->next(); },
                   .issue =
                       [state, call = std::move(call)](std::size_t) {
                         state->answered = true;
                         return call(state->questions);
                       },
                   .wait = [] { return Status(); },
                   .check = [state](std::size_t) { return state->next(); },
                   .refresh = [state](std::size_t) { static_cast<void>(state->next()); }};
}

Result<Contender> lone_caller_over(ServedModel& served, Transport transport, std::string name) {
  auto gpu = connect(served.daemon().options(transport));
  GANTRY_TRY(gpu);
  auto model = gpu->model(ServedModel::kName);
  GANTRY_TRY(model);
  const auto held = std::make_shared<std::pair<Client, Model>>(std::move(*gpu), std::move(*model));
  return lone_caller(std::move(name), served.questions(), [held](Questions& questions) {
    return held->second.call(questions.positions(), questions.evaluations());
  });
}

Result<std::vector<Timing>> race_lone_callers(const Bench& bench, ServedModel& served, GraphCaller* graphs) {
  std::vector<Contender> contenders(2);
  GANTRY_TRY(move_into(contenders[0], lone_caller_over(served, Transport::kSharedMemory, "model/shm")));
  GANTRY_TRY(move_into(contenders[1], lone_caller_over(served, Transport::kGrpc, "model/grpc")));
  for (const PassWay& way : kBusyCallerWays) {
    if (graphs == nullptr) break;
    GANTRY_TRY(move_into(contenders.emplace_back(),
                         lone_caller("model/graph", served.questions(), [graphs, way](Questions& questions) {
                           return graphs->call(questions, way);
                         })));
    contenders.back().ways.push_back(way.name());
  }
  return measure(contenders, bench.for_one_of_many_daemons());
}

}  // namespace

Status run_model(const Bench& bench) {
  std::shared_ptr<GraphCaller> graphs;
  if (bench.direct != nullptr)
    GANTRY_TRY(move_into(graphs, GraphCaller::open(*bench.direct, std::span(kCallRows).first(1))));
  std::vector<double> ratios;
  for (int turn = 0; turn < (graphs ? bench.daemon_turns(8) : 1); ++turn) {
    const auto served = ServedModel::start(bench);
    GANTRY_TRY(served);
    std::vector<Timing> timings;
    GANTRY_TRY((*served)->limited_to(std::chrono::seconds(15), [&] {
      return move_into(timings, race_lone_callers(bench, **served, graphs.get()));
    }));
    const auto baselines = std::span(timings).subspan(2);
    std::ranges::sort(baselines, {}, &Timing::median_us);
    if (graphs) {
      ratios.push_back(timings.front().median_us / baselines.front().median_us);
      timings.resize(3);
    }
    if (turn == 0) bench.report.add_timings(timings);
  }
  if (!graphs) return {};
  bench.report.add_figure("model_vs_graph", mean_and_interval(ratios), "model/shm / model/graph");
  return bench.direct->synchronize();
}

}  // namespace gantry::bench

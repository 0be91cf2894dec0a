// A process with the example's game server. It calls the model, or has a batcher whose batches run in the
// daemon or in this process.
#include <atomic>
#include <future>
#include <iostream>

#include "bench/peer.h"
#include "bench/scenarios/forward_work.h"
#include "bench/scenarios/scenarios.h"
#include "client/examples/game/batched.h"
#include "client/examples/game/pooled.h"
#include "client/examples/game/server.h"
#include "client/src/batcher/runner.h"

namespace gantry::bench {
namespace {

// A graph for each slot, rung and way of copying. Each batch runs in the way of kServerWays that `way` then
// names.
class GraphRunner final : public detail::BatchRunner {
 public:
  GraphRunner(Direct& direct, const example::Weights& weights, std::vector<std::size_t> ladder,
              const std::atomic<std::size_t>& way)
      : direct_(direct), weights_(weights), ladder_(std::move(ladder)), way_(way) {}

  Status load() override {
    auto memory = allocate_network(direct_, weights_, ladder_.back());
    GANTRY_TRY(memory);
    const auto kernels = example::kernel_specs();
    // The variants of one recording compile side by side.
    Recording all_rungs;
    for (const std::size_t rung : ladder_)
      example::add_forward_pass(all_rungs, kernels, *memory,
                                example::rung_of(rung, direct_.max_shared_bytes()));
    GANTRY_TRY(direct_.prepare(all_rungs, Launcher::kLoop));

    for (Slot& slot : slots_) {
      for (const auto& [view, bytes] : {std::pair{&slot.inputs, ladder_.back() * sizeof(example::Position)},
                                        {&slot.outputs, ladder_.back() * sizeof(example::Evaluation)},
                                        {&slot.signal, sizeof(std::uint64_t)}}) {
        const auto pinned = direct_.allocate_pinned(bytes);
        GANTRY_TRY(pinned);
        *view = *pinned;
      }
      slot.word().store(0);
      memory->host_positions = slot.inputs;
      memory->host_evaluations = slot.outputs;
      for (const PassWay& way : kServerWays) {
        for (auto& graphs = slot.graphs[way.copies]; graphs.size() < ladder_.size();) {
          const auto rung = example::rung_of(ladder_[graphs.size()], direct_.max_shared_bytes());
          const Recording pass = record_pass(kernels, *memory, rung, way.copies);
          GANTRY_TRY(move_into(graphs.emplace_back(), direct_.prepare(pass, Launcher::kGraph)));
        }
      }
    }
    return direct_.synchronize();
  }

  std::byte* inputs(std::size_t slot) override {
    return reinterpret_cast<std::byte*>(address_of(slots_[slot].inputs));
  }
  const std::byte* outputs(std::size_t slot) override {
    return reinterpret_cast<std::byte*>(address_of(slots_[slot].outputs));
  }

  void start(std::size_t slot, std::size_t step) override {
    Slot& used = slots_[slot];
    used.status = std::exchange(adopted_, true) ? Status() : direct_.adopt();
    used.way = kServerWays.at(way_.load());
    if (used.way.on_outputs) used.awaited.expect(used.outputs, ladder_[step]);
    if (used.status.ok()) used.status = used.graphs[used.way.copies][step]->issue();
    if (used.status.ok() && !used.way.on_outputs) used.status = direct_.signal(used.signal, ++used.started);
    used.overdue = Clock::now() + std::chrono::seconds(1);
  }

  std::optional<Ending> poll(std::size_t slot) override {
    Slot& used = slots_[slot];
    const bool ended = used.way.on_outputs ? used.awaited.arrived() : used.word().load() == used.started;
    if (ended || !used.status.ok()) return Ending{used.status};
    // After a fault no signal comes.
    if (Clock::now() > used.overdue) return Ending{direct_.synchronize()};
    pause_for(used.way.wait);
    return std::nullopt;
  }

  Ending wait(std::size_t slot) override {
    for (;;) {
      if (auto ending = poll(slot)) return *ending;
    }
  }

  int descriptor() override { return -1; }

 private:
  struct Slot {
    BufferView inputs, outputs, signal;
    std::map<Copies, std::vector<std::unique_ptr<Program>>> graphs;
    PassWay way;
    AwaitedOutputs awaited;
    std::uint64_t started = 0;
    Status status;
    TimePoint overdue;

    std::atomic_ref<std::uint64_t> word() const {
      return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(address_of(signal)));
    }
  };

  Direct& direct_;
  const example::Weights& weights_;
  std::vector<std::size_t> ladder_;
  const std::atomic<std::size_t>& way_;
  std::array<Slot, detail::kBatchSlots> slots_;
  // By the batcher's thread.
  bool adopted_ = false;
};

Result<std::unique_ptr<example::Evaluator>> evaluate_in_process(Direct& direct,
                                                                const example::Weights& weights,
                                                                std::size_t max_batch,
                                                                const std::atomic<std::size_t>& way) {
  const BatcherOptions options{.ladder = example::game_ladder(max_batch)};
  auto queue =
      detail::start_batch_queue(options, std::make_unique<GraphRunner>(direct, weights, options.ladder, way),
                                {sizeof(example::Position), sizeof(example::Evaluation)});
  GANTRY_TRY(queue);
  return example::evaluator_of(example::PositionBatcher(std::move(queue).value()));
}

// The batchers' weights have the usual name, so the model needs another.
Result<std::unique_ptr<example::Evaluator>> evaluate_in_daemon(const std::string& how,
                                                               example::EvaluatorOptions options) {
  if (how == "shm") return example::start_batched_evaluator(options);
  options.name += "-model";
  options.missing_weights = [] { return example::Weights::seeded(1); };
  return example::start_pooled_evaluator(options);
}

Status check_evaluator(example::Evaluator& evaluator, example::Checker& checker, std::size_t count) {
  std::vector<example::Position> positions(count);
  std::vector<example::Evaluation> evaluations(count);
  checker.deal(positions, evaluations);
  std::vector<std::future<Answer<example::Evaluation>>> answers;
  for (const example::Position& position : positions) {
    const auto promise = std::make_shared<std::promise<Answer<example::Evaluation>>>();
    answers.push_back(promise->get_future());
    evaluator.submit(position, [promise](auto answer) { promise->set_value(std::move(answer)); });
  }
  for (std::size_t i = 0; i < count; ++i) {
    const auto answer = answers[i].get();
    GANTRY_TRY(answer.status);
    evaluations[i] = answer.output;
  }
  return checker.judge(positions, evaluations).status();
}

}  // namespace

// Takes "shm", "model", "contexts" or "mps"; the runtime directory, the target and a folder for compiled
// code; and the numbers of games, threads and simulations. It prints its address, and then its counts for
// each "counts", after which comes the index in kServerWays of the way to go on in.
Status play_game_server(RoleArguments arguments) {
  if (arguments.size() != 7) return invalid("a game server takes 7 arguments");
  const std::string& how = arguments[0];
  const std::size_t games = std::stoul(arguments[4]);
  const auto weights = example::Weights::seeded(1);
  const auto direct = how == "shm" || how == "model" ? nullptr : Direct::open(arguments[2], arguments[3]);
  GANTRY_TRY(direct);
  if (*direct && (*direct)->under_mps() != (how == "mps"))
    return error(Code::kFailedPrecondition, "a game server {} under MPS", how == "mps" ? "is not" : "is");
  std::atomic<std::size_t> way = 0;
  auto evaluator =
      *direct ? evaluate_in_process(**direct, weights, games, way)
              : evaluate_in_daemon(how, {.connect = {.runtime_dir = arguments[1]}, .max_batch = games});
  GANTRY_TRY(evaluator);
  example::Checker checker(weights, 1, 1);
  for (std::size_t i = 0; i < (*direct ? kServerWays.size() : 1); ++i) {
    way = i;
    GANTRY_TRY(check_evaluator(**evaluator, checker, games));
  }

  const auto server = example::GameServer::start(
      {.listen = "127.0.0.1:0", .threads = std::stoi(arguments[5]), .simulations = std::stoi(arguments[6])},
      std::move(evaluator).value());
  GANTRY_TRY(server);
  print_line((*server)->address());
  std::string word;
  for (std::size_t next = 0; std::cin >> word && word == "counts" && std::cin >> next;) {
    way = next;
    const BatcherCounts counts = (*server)->counts();
    print_line(fmt::format("{} {} {}", counts.batches, counts.requests, counts.padding));
  }
  return {};
}

}  // namespace gantry::bench

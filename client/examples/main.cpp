// Runs the Connect Four network through a daemon, first as batches at each rung of its ladder and then as a
// published model, and checks the results.
#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "model.h"
#include "program.h"
#include "tiles.h"
#include "trial.h"

namespace gantry::example {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

struct Options {
  ConnectOptions connect;
  std::uint64_t seed = 1;
  std::size_t max_positions = 0;
  bool library_matmul = false;
  std::string weights, save_weights, save_passes, save_model, publish, call, tune;

  Linear linear() const { return library_matmul ? Linear::kLibrary : Linear::kOwnKernel; }
};

// Hops over the ladder, as a server's batches do. Gives each rung's median time from submit to done.
Result<std::vector<Microseconds>> time_passes(Client& gpu, const Network& network, int rounds) {
  std::vector<std::vector<Microseconds>> times(network.ladder().size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < times.size(); ++i) {
      const Batch& pass = *network.pass(network.ladder()[i].positions).value();
      const auto start = Clock::now();
      EXAMPLE_TRY(gpu.submit(pass).wait());
      times[i].emplace_back(Clock::now() - start);
    }
  }
  std::vector<Microseconds> medians;
  for (auto& rung : times) {
    std::ranges::sort(rung);
    medians.push_back(rung[rung.size() / 2]);
  }
  return medians;
}

void keep_pass(StoredTensors& passes, const Network& network, std::size_t count) {
  passes[fmt::format("positions.{}", count)] =
      StoredTensor::of<Position>("U8", {count, kCells}, network.positions().first(count));
  passes[fmt::format("evaluations.{}", count)] =
      StoredTensor::of<Evaluation>("F32", {count, kOutputs}, network.evaluations().first(count));
}

Status run_batches(Client& gpu, const Options& options, const Weights& weights, std::span<const Rung> ladder,
                   Checker& checker) {
  const auto network = Network::load(gpu, weights, ladder, options.linear());
  EXAMPLE_TRY(network);
  checker.deal(network->positions(), network->evaluations());
  // This is the warm-up too: the daemon builds a graph in the background once it has seen a batch twice.
  const auto times = time_passes(gpu, *network, gpu.device().kind == "host" ? 1 : 200);
  EXAMPLE_TRY(times);

  constexpr auto kRow = "{:>9} {:>7} {:>10} {:>8} {:>9} {:>9} {:>6} {:>8} {:>8}\n";
  fmt::print(kRow, "positions", "tokens", "time (us)", "error", "launches", "site hits", "misses", "with PDL",
             "replayed");
  StoredTensors passes;
  std::size_t misses = 0;
  for (std::size_t i = 0; i < ladder.size(); ++i) {
    const auto trial = run_trial(gpu, *network, checker, ladder[i].positions);
    EXAMPLE_TRY(trial);
    fmt::print(kRow, ladder[i].positions, ladder[i].tokens(), fmt::format("{:.0f}", (*times)[i].count()),
               fmt::format("{:.1e}", trial->error), trial->launches, trial->site_hits,
               trial->launches - trial->site_hits, trial->with_pdl, trial->replayed ? "yes" : "no");
    misses += trial->launches - trial->site_hits;
    keep_pass(passes, *network, ladder[i].positions);
  }
  if (!options.save_passes.empty()) EXAMPLE_TRY(write_safetensors(options.save_passes, passes));
  if (misses != 0)
    return Status(Code::kInternal, fmt::format("{} launches missed their sites after warm-up", misses));
  fmt::print("Every rung matches the float64 reference, and after warm-up every launch was a site hit.\n");
  return {};
}

// Calls the model with `count` random positions, and gives the error of its answer.
Result<double> check_call(Model& model, Checker& checker, std::size_t count) {
  std::vector<Position> positions(count);
  std::vector<Evaluation> evaluations(count);
  checker.deal(positions, evaluations);
  EXAMPLE_TRY(model.call(positions, evaluations));
  return checker.judge(positions, evaluations);
}

// A caller need not know the sizes, so the second call has more rows than the largest of them.
Status check_model(Client& gpu, const std::string& name, Checker& checker) {
  auto model = gpu.model(name);
  EXAMPLE_TRY(model);
  fmt::print("\nThe network is published as the model '{}', with sizes of {}.\n", name,
             fmt::join(model->sizes(), ", "));
  for (const std::size_t count : {1U, model->sizes().back() + 1}) {
    const auto error = check_call(*model, checker, count);
    EXAMPLE_TRY(error);
    fmt::print("A call of {} row{} has an error of {:.1e}.\n", count, count == 1 ? "" : "s", *error);
  }
  return {};
}

// Without --publish the model has a name of its own and goes again, so that it replaces nobody's.
Status run_model(Client& gpu, const Options& options, const Weights& weights, std::size_t largest,
                 Checker& checker) {
  const auto folder = ModelFolder::create();
  EXAMPLE_TRY(folder);
  const std::string file = options.save_model.empty() ? folder->file() : options.save_model;
  EXAMPLE_TRY(save_model(gpu, weights, largest, file, options.linear()));
  const std::string name = options.publish.empty() ? fmt::format("example-{}", getpid()) : options.publish;
  EXAMPLE_TRY(gpu.publish(name, file));
  const Status checked = check_model(gpu, name, checker);
  const Status removed = options.publish.empty() ? gpu.unpublish(name) : Status();
  return checked.ok() ? removed : checked;
}

// This is all that a caller does. It has no kernels and no buffers, and the weights serve only the check.
Status keep_calling(Client& gpu, const std::string& name, Checker& checker) {
  auto model = gpu.model(name);
  EXAMPLE_TRY(model);
  std::size_t calls = 0;
  for (const auto end = Clock::now() + std::chrono::seconds(2); calls == 0 || Clock::now() < end; ++calls)
    EXAMPLE_TRY(check_call(*model, checker, 1));
  fmt::print("Process {} called '{}' {} times with one position, and every answer was right.\n", getpid(),
             name, calls);
  return {};
}

// Prints the lines of a ladder in ladder.h, each with the tile that is fastest on this device.
Status tune_ladder(Client& gpu, const Weights& weights, PassUse use, std::size_t largest) {
  const std::vector<Tile> tiles = candidate_tiles(gpu.device());
  fmt::print("// {} on the {}, from {} tiles\n", use == PassUse::kAlone ? "kLadder" : "kPooledLadder",
             gpu.device().name, tiles.size());
  for (const Rung& rung : use == PassUse::kAlone ? std::span<const Rung>(kLadder) : kPooledLadder) {
    if (rung.positions > largest) break;
    const auto show = [&](const TuneProgress& progress) {
      if (progress.done == progress.total)
        fmt::print(stderr, "size {}: {} done\n", rung.positions, to_string(progress.stage));
      return true;
    };
    const auto tuned = tune_rung(gpu, weights, rung, tiles, use, {.progress = show});
    EXAMPLE_TRY(tuned);
    const Tuning& tuning = tuned->tuning;
    fmt::print("    {},  // {:.1f} us, and {:.1f} us with the present tile\n", as_source(tuned->best()),
               Microseconds(tuning.candidates[tuning.best].time).count(),
               Microseconds(tuning.candidates.front().time).count());
    for (const std::string& warning : tuning.warnings) fmt::print(stderr, "{}\n", warning);
  }
  return {};
}

Status run(const Options& options) {
  const Result<Weights> weights =
      options.weights.empty() ? Weights::seeded(options.seed) : Weights::load(options.weights);
  EXAMPLE_TRY(weights);
  if (!options.save_weights.empty()) EXAMPLE_TRY(weights->save(options.save_weights));

  auto gpu = connect(options.connect);
  EXAMPLE_TRY(gpu);
  const bool on_host = gpu->device().kind == "host";
  const std::size_t usual_positions = on_host ? kLadder[1].positions : kLadder.back().positions;
  const auto ladder = ladder_for(options.max_positions != 0 ? options.max_positions : usual_positions);
  if (!options.tune.empty()) {
    return tune_ladder(*gpu, *weights, options.tune == "pooled" ? PassUse::kPooled : PassUse::kAlone,
                       ladder.back().positions);
  }
  Checker checker(*weights, options.seed, options.call.empty() ? ladder.back().positions : 1);
  if (!options.call.empty()) return keep_calling(*gpu, options.call, checker);

  fmt::print("A Connect Four transformer of {} layers, on the {} device ({})\n", kLayers, gpu->device().kind,
             gpu->device().name);
  EXAMPLE_TRY(run_batches(*gpu, options, *weights, ladder, checker));
  return run_model(*gpu, options, *weights, ladder.back().positions, checker);
}

Status parse_and_run(CLI::App& app, int argc, char** argv) {
  Options options;
  std::string transport = "shm";
  app.description("Runs a Connect Four network through gantryd, and checks it against a float64 reference.");
  app.footer(
      "Example:\n  gantry-example --transport grpc --max-positions 4\n\n"
      "Exit status: 0 if every result is right, 1 if not or after an error, 2 for a wrong command line.");
  app.add_option("--runtime-dir", options.connect.runtime_dir, "Where the daemon's sockets are")
      ->type_name("DIR");
  app.add_option("--transport", transport)->check(CLI::IsMember({"shm", "grpc"}))->capture_default_str();
  app.add_option("--seed", options.seed, "Of the positions, and of the weights without --weights")
      ->capture_default_str();
  app.add_option("--max-positions", options.max_positions,
                 "Runs the rungs up to this batch size (default: all; 4 on the host device)")
      ->check(CLI::Range(std::size_t{1}, kLadder.back().positions));
  auto* library = app.add_flag("--library-matmul", options.library_matmul,
                               "Runs the linear layers as matmul items (cuBLASLt)");
  app.add_option("--weights", options.weights, "Reads the weights from a safetensors file")
      ->type_name("FILE");
  app.add_option("--save-weights", options.save_weights, "Writes the weights to a safetensors file")
      ->type_name("FILE");
  auto* passes = app.add_option("--save-passes", options.save_passes,
                                "Writes each rung's inputs and outputs, for torch_check.py")
                     ->type_name("FILE");
  auto* file =
      app.add_option("--save-model", options.save_model, "Keeps the model's file, for `gantry publish`")
          ->type_name("FILE");
  auto* publish = app.add_option("--publish", options.publish, "Leaves the model published under this name")
                      ->type_name("NAME");
  auto* call = app.add_option("--call", options.call,
                              "Only calls this published model for 2 s, and checks its answers")
                   ->type_name("NAME")
                   ->excludes(passes, file, publish);
  app.add_option("--tune", options.tune, "Only finds the fastest tiles for kLadder, or for kPooledLadder")
      ->check(CLI::IsMember({"alone", "pooled"}))
      ->excludes(passes, file, publish, call, library);
  app.parse(argc, argv);
  options.connect.transport = transport == "grpc" ? Transport::kGrpc : Transport::kSharedMemory;

  // So that a log shows how far a run has come.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  return run(options);
}

}  // namespace
}  // namespace gantry::example

int main(int argc, char** argv) {
  return gantry::example::run_program("gantry-example", /*print_error_code=*/true,
                                      gantry::example::parse_and_run, argc, argv);
}

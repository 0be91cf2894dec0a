// The examples on each card: their kernels compile for it, and Gantry and the driver accept every launch. The
// stand-in computes nothing, so tests/example checks the results.
#include "bench/calls/graph_caller.h"
#include "client/examples/game/connection.h"
#include "client/examples/model.h"
#include "tests/cards/machine.h"
#include "tests/game/server_program.h"

namespace gantry::stand_in {
namespace {

void expect_every_forward_pass_to_run(Machine& machine) {
  Client client = machine.connect();
  const auto network = must(example::Network::load(client, example::Weights::seeded(1)));
  ASSERT_EQ(network.ladder().size(), example::kLadder.size());
  for (const example::Rung& rung : network.ladder()) {
    const Batch& pass = *must(network.pass(rung.positions));
    const BatchReport report = testing::run(client, pass);
    EXPECT_EQ(std::ranges::count(report.launches, true, &LaunchReport::pdl), client.device().pdl ? 50 : 0);
    testing::run_until_replayed(client, pass);
  }
}

// Publishing runs every size. No answer is right here, so the model is taken only without its sample's.
void publish_the_model(Machine& machine) {
  Client client = machine.connect();
  const auto weights = example::Weights::seeded(1);
  const auto network =
      must(example::Network::load(client, weights, example::model_ladder(client.device(), 256)));
  const auto folder = must(example::ModelFolder::create());
  ModelSpec spec = example::model_spec(network, weights);
  ASSERT_OK(client.save_model(folder.file(), spec));
  EXPECT_THAT(client.publish("connect4", folder.file()).status().message(), ::testing::HasSubstr("sample"));
  spec.outputs[0].sample.clear();
  ASSERT_OK(client.save_model(folder.file(), spec));
  ASSERT_OK(client.publish("connect4", folder.file()));
}

// With a batcher, the server prepares all of its batch sizes before it listens.
void expect_the_game_server_to_play(const detail::LocalDaemon& daemon, std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--runtime-dir", daemon.options().runtime_dir, "--simulations", "8"});
  const example::ServerProgram server(flags);
  ASSERT_THAT(server.first_line, ::testing::StartsWith("Listening on"));
  EXPECT_EQ(must(must(example::GameConnection::open(server.address()))->ask("go")).game.moves().size(), 1);
}

// Compiling takes nearly all of the time, so cards of one architecture share a cache.
void expect_the_examples_to_run(std::initializer_list<Card> cards) {
  const TemporaryFolder cache = must(TemporaryFolder::create());
  for (const Card& card : cards) {
    SCOPED_TRACE(card.name);
    Machine machine({.card = card});
    const detail::LocalDaemon& daemon = machine.start({"--no-standby", "--cache-dir", cache.path()});
    expect_every_forward_pass_to_run(machine);
    expect_the_game_server_to_play(daemon, {"--untrained", "--name", "weights"});
    publish_the_model(machine);
    expect_the_game_server_to_play(daemon, {});
    EXPECT_EQ(machine.status().worker_restarts(), 0);
  }
}

TEST(Examples, RunOnAT4) { expect_the_examples_to_run({kT4}); }
TEST(Examples, RunOnAnL4AndAnRtx4090) { expect_the_examples_to_run({kL4, kRtx4090}); }
TEST(Examples, RunOnAnRtx5090) { expect_the_examples_to_run({kRtx5090}); }

TEST(Examples, TheBenchmarksBaselineLaunchesItsGraphAndTakesNoUnwrittenAnswer) {
  const Machine machine({.card = kRtx5090});
  const TemporaryFolder folder = must(TemporaryFolder::create());
  ASSERT_OK(bench::Questions::save({example::Weights::seeded(1), 1, 1}, folder.path() / "questions"));
  auto questions = must(bench::Questions::load(folder.path() / "questions", 1));
  const auto direct = must(bench::Direct::open("sm_120"));
  const auto caller = must(bench::GraphCaller::open(*direct, std::array<std::size_t, 1>{8}));
  questions.deal(8);
  for (const bench::PassWay& way : bench::kCallerWays) {
    if (way.on_outputs) continue;
    EXPECT_OK(caller->call(questions, way));
    EXPECT_EQ(questions.check().code(), Code::kDataLoss);
  }
  for (const bench::PassWay& way : bench::kBusyCallerWays.first<2>())
    EXPECT_EQ(caller->call(questions, way).code(), Code::kDeadlineExceeded);
}

TEST(Examples, KeepTheirTilesOnAnH100AndFitInWhatEveryGpuHas) {
  for (const example::Rung& rung : example::kLadder) {
    EXPECT_EQ(rung.fitted_to(227 << 10).tile.stages, rung.tile.stages);
    EXPECT_EQ(rung.fitted_to(0).tile.stages, rung.tile.stages);
    const example::Tile least = rung.fitted_to(48 << 10).tile;
    EXPECT_LE(least.shared_bytes(least.stages), 48 << 10);
  }
}

}  // namespace
}  // namespace gantry::stand_in

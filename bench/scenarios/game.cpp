// The example's game server playing itself: as one process, as eight, and as one that has the games of all
// eight.
#include <deque>
#include <future>
#include <sstream>
#include <thread>

#include "bench/direct/pass_way.h"
#include "bench/mps.h"
#include "bench/peer.h"
#include "bench/scenarios/scenarios.h"
#include "client/examples/game/batched.h"
#include "client/examples/game/connection.h"

namespace gantry::bench {
namespace {

// The host device only shows that it works.
struct GameScale {
  explicit GameScale(const Bench& bench) {
    if (bench.direct == nullptr) servers = games = simulations = 1;
  }

  int servers = 8;
  // For each server, which has one search thread.
  int games = 64;
  int simulations = 100;
};

// Until the connection ends.
Status play_for_ever(example::GameConnection& server) {
  for (bool over = false;;) {
    const auto reply = server.ask(over ? "new" : "go");
    GANTRY_TRY(reply);
    over = reply->game.over();
  }
}

// Server processes of one kind, and their players.
class ServerFarm {
 public:
  ServerFarm(const Bench& bench, std::string how) : bench_(bench), how_(std::move(how)) {}
  ~ServerFarm() { close(); }

  // Each has the games and threads of `share` servers.
  Status start(int processes, int share, const Mps* mps = nullptr) {
    const GameScale scale(bench_);
    games_ = scale.games * share;
    const auto command =
        Peer::in_role("game-server", {how_, bench_.daemon.options().runtime_dir, bench_.shm.device().target,
                                      bench_.daemon.folder(), std::to_string(games_), std::to_string(share),
                                      std::to_string(scale.simulations)});
    for (int i = 0; i < processes; ++i) {
      auto server = Peer::start(mps != nullptr ? mps->wrap(command) : command);
      GANTRY_TRY(server);
      servers_.push_back(std::move(server).value());
    }
    return {};
  }

  Status await() {
    for (Peer& server : servers_) {
      const auto address = server.hear(Clock::now() + bench_.limit(std::chrono::seconds(60)));
      GANTRY_TRY(address);
      addresses_.push_back(*address);
    }
    return {};
  }

  // With players on the first `busy` servers. Adds the figure "game_NAME_HOW".
  Status measure(std::string_view name, std::size_t busy) {
    using namespace std::chrono_literals;
    while (players_.size() < busy * games_) {
      auto connection = example::GameConnection::open(addresses_[players_.size() / games_]);
      GANTRY_TRY(connection);
      players_.push_back(std::async(
          std::launch::async, [server = std::move(connection).value()] { return play_for_ever(*server); }));
    }
    std::this_thread::sleep_for(bench_.span(100ms));
    const bool in_process = how_ == "contexts" || how_ == "mps";
    if (in_process) GANTRY_TRY(choose_way());

    std::vector<double> rates;
    Sample last;
    while (rates.size() < (bench_.direct != nullptr ? 5U : 2U)) {
      GANTRY_TRY(move_into(last, sample(250ms)));
      rates.push_back(last.rate);
    }
    const std::string batches =
        how_ == "model" ? fmt::format("a call: {:.0f}", last.batch)
                        : fmt::format("a batch: {:.0f}, and {:.0f} of padding", last.batch, last.padding);
    bench_.report.add_figure(fmt::format("game_{}_{}", name, how_), median_and_range(rates),
                             fmt::format("evaluations a second; games: {}; {}{}", players_.size(), batches,
                                         in_process ? "; " + kServerWays[way_].name() : ""));
    bench_.show_news();
    return {};
  }

  // The servers end side by side, and their players with them.
  void close() {
    for (Peer& server : servers_) static_cast<void>(server.say("end"));
    const TimePoint deadline = Clock::now() + bench_.limit(std::chrono::seconds(10));
    for (Peer& server : servers_) {
      while (server.hear(deadline).ok()) continue;
    }
    servers_.clear();
    players_.clear();
  }

 private:
  struct Sample {
    // Evaluations a second, and the mean requests and padding of a batch.
    double rate = 0, batch = 0, padding = 0;
  };

  // It lasts longer if nothing has been evaluated by then.
  Result<Sample> sample(Duration length) {
    using namespace std::chrono_literals;
    const auto before = counts();
    GANTRY_TRY(before);
    const TimePoint start = Clock::now();
    BatcherCounts after = *before;
    while (after.requests == before->requests) {
      if (Clock::now() > start + bench_.limit(5s))
        return Status(Code::kDeadlineExceeded, "the servers evaluate nothing");
      std::this_thread::sleep_for(bench_.span(length));
      GANTRY_TRY(move_into(after, counts()));
    }
    const std::chrono::duration<double> passed = Clock::now() - start;
    for (auto& player : players_) {
      if (player.wait_for(0s) == std::future_status::ready) return within("a player", player.get());
    }
    const auto requests = static_cast<double>(after.requests - before->requests);
    const auto batches = static_cast<double>(after.batches - before->batches);
    return Sample{requests / passed.count(), requests / batches,
                  static_cast<double>(after.padding - before->padding) / batches};
  }

  // Each way has two turns, in opposite orders, so that the course of the games favours none.
  Status choose_way() {
    std::array<double, kServerWays.size()> rates{};
    for (std::size_t turn = 0; turn < 2 * rates.size(); ++turn) {
      way_ = std::min(turn, 2 * rates.size() - 1 - turn);
      const auto trial = sample(std::chrono::milliseconds(50));
      GANTRY_TRY(trial);
      rates[way_] += trial->rate;
    }
    way_ = std::ranges::max_element(rates) - rates.begin();
    return {};
  }

  Result<BatcherCounts> counts() {
    for (Peer& server : servers_) GANTRY_TRY(server.say(fmt::format("counts {}", way_)));
    BatcherCounts sum;
    for (Peer& server : servers_) {
      const auto line = server.hear(Clock::now() + bench_.limit(std::chrono::seconds(5)));
      GANTRY_TRY(line);
      BatcherCounts own;
      std::istringstream(*line) >> own.batches >> own.requests >> own.padding;
      sum = {sum.batches + own.batches, sum.requests + own.requests, sum.padding + own.padding};
    }
    return sum;
  }

  const Bench& bench_;
  std::string how_;
  std::size_t games_ = 0;
  // The index in kServerWays, for servers that launch in process.
  std::size_t way_ = 0;
  std::vector<Peer> servers_;
  std::vector<std::string> addresses_;
  std::vector<std::future<Status>> players_;
};

}  // namespace

Status run_game(const Bench& bench) {
  const GameScale scale(bench);
  GANTRY_TRY(
      example::publish_weights(bench.shm, example::EvaluatorOptions().name, example::Weights::seeded(1)));
  std::deque<ServerFarm> pooled, apart;
  for (const std::string how : {"shm", "model", "contexts"}) {
    if (how == "contexts" && bench.direct == nullptr) break;
    pooled.emplace_back(bench, how);
    apart.emplace_back(bench, how);
  }
  // The pooled servers come first, and compile and publish all that the others need.
  for (ServerFarm& farm : pooled) GANTRY_TRY(farm.start(1, scale.servers));
  for (ServerFarm& farm : pooled) GANTRY_TRY(farm.await());
  for (ServerFarm& farm : apart) GANTRY_TRY(farm.start(scale.servers, 1));
  for (ServerFarm& farm : apart) GANTRY_TRY(farm.await());

  for (std::size_t i = 0; i < pooled.size(); ++i) {
    GANTRY_TRY(pooled[i].measure("pooled", 1));
    pooled[i].close();
    GANTRY_TRY(apart[i].measure("1", 1));
    if (scale.servers > 1) GANTRY_TRY(apart[i].measure(std::to_string(scale.servers), scale.servers));
    apart[i].close();
  }
  return {};
}

Status run_game_under_mps(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  const auto mps = Mps::start();
  if (!mps.ok()) {
    bench.report.add_gap("game_8_mps", mps.status().message());
    return {};
  }
  const GameScale scale(bench);
  ServerFarm farm(bench, "mps");
  GANTRY_TRY(farm.start(scale.servers, 1, &*mps));
  GANTRY_TRY(farm.await());
  return farm.measure(std::to_string(scale.servers), scale.servers);
}

}  // namespace gantry::bench

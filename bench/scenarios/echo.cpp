// What gRPC adds to the chain, beside a bare echo between two other processes.
#include <map>

#include "bench/peer.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

Result<Timing> time_echo(const Bench& bench, const std::string& manner) {
  const std::string address = fmt::format("unix:{}/{}", bench.daemon.folder().string(), manner);
  const std::string milliseconds =
      std::to_string(bench.span(std::chrono::milliseconds(100)) / std::chrono::milliseconds(1));
  const TimePoint deadline = Clock::now() + bench.limit(std::chrono::seconds(5));
  auto server = Peer::start(Peer::in_role("echo-server", {manner, address, milliseconds}));
  GANTRY_TRY(server);
  GANTRY_TRY(server->hear(deadline));
  auto client = Peer::start(Peer::in_role("echo-client", {manner, address, milliseconds}));
  GANTRY_TRY(client);
  return client->hear_timing(deadline);
}

}  // namespace

// Each turn has new echoes, since their speed depends on the CPUs that they happen to get.
Status run_echo(const Bench& bench) {
  // The host device's kernels take so long that their noise would hide the transport.
  const Chain chain{.empty = bench.direct == nullptr};
  std::array<Contender, 2> chains;
  GANTRY_TRY(move_into(chains[0], chain_through(bench.shm, chain, "echo/chain/shm")));
  GANTRY_TRY(move_into(chains[1], chain_through(bench.grpc, chain, "echo/chain/grpc")));
  Schedule schedule = bench.schedule;
  schedule.rounds = std::min(schedule.rounds, 2);

  constexpr std::array kEchoes{std::pair("blocking", "grpc_vs_echo"),
                               std::pair("spinning", "grpc_vs_spinning_echo")};
  std::vector<double> extras;
  std::map<std::string, std::vector<double>> ratios;
  for (int turn = 0; turn < (bench.quick ? 1 : 5); ++turn) {
    auto timings = measure(chains, schedule);
    GANTRY_TRY(timings);
    extras.push_back(timings->back().median_us - timings->front().median_us);
    for (const auto& [manner, key] : kEchoes) {
      GANTRY_TRY(move_into(timings->emplace_back(), time_echo(bench, manner)));
      ratios[key].push_back(extras.back() / timings->back().median_us);
    }
    if (turn == 0) bench.report.add_timings(*timings);
  }
  bench.report.add_figure("grpc_extra_us", median_and_range(extras), "echo/chain/grpc - echo/chain/shm");
  for (const auto& [manner, key] : kEchoes) {
    bench.report.add_figure(key, median_and_range(ratios[key]),
                            fmt::format("(echo/chain/grpc - echo/chain/shm) / echo/{}", manner));
  }
  return {};
}

}  // namespace gantry::bench

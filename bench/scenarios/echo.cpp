// What gRPC adds to the chain, beside a bare echo between two other processes.
#include "bench/peer.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

Result<Timing> time_echo(const Bench& bench, const std::string& manner) {
  const std::string address = fmt::format("unix:{}/{}", bench.daemon.folder().string(), manner);
  const std::string milliseconds =
      std::to_string(bench.span(std::chrono::milliseconds(300)) / std::chrono::milliseconds(1));
  auto server = Peer::start(Peer::in_role("echo-server", {manner, address, milliseconds}));
  GANTRY_TRY(server);
  GANTRY_TRY(server->hear());
  auto client = Peer::start(Peer::in_role("echo-client", {manner, address, milliseconds}));
  GANTRY_TRY(client);
  return client->hear_timing();
}

}  // namespace

Status run_echo(const Bench& bench) {
  // The host device's kernels take so long that their noise would hide the transport.
  const Chain chain{.empty = bench.direct == nullptr};
  GANTRY_TRY(bench.race({chain_through(bench.shm, chain, "echo/chain/shm"),
                         chain_through(bench.grpc, chain, "echo/chain/grpc")}));
  Report& report = bench.report;
  const double extra = report["echo/chain/grpc"].median_us - report["echo/chain/shm"].median_us;
  report.add_figure("grpc_extra_us", extra, "echo/chain/grpc - echo/chain/shm");
  for (const auto& [manner, key] :
       {std::pair("blocking", "grpc_vs_echo"), std::pair("spinning", "grpc_vs_spinning_echo")}) {
    const auto echo = time_echo(bench, manner);
    GANTRY_TRY(echo);
    report.add_timings({*echo});
    report.add_figure(key, extra / echo->median_us,
                      fmt::format("(echo/chain/grpc - echo/chain/shm) / {}", echo->name));
  }
  return {};
}

}  // namespace gantry::bench

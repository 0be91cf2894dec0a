// A scenario measures some contenders, and adds their times and its figures to the report.
#pragma once

#include <cstdio>
#include <vector>

#include "bench/direct/direct.h"
#include "bench/measure.h"
#include "bench/report.h"
#include "client/src/local_daemon.h"
#include "common/errors.h"
#include "gantry/client.h"
#include "gantry/v1/admin.pb.h"

namespace gantry::bench {

// What the scenarios of PyTorch networks are to measure.
struct TorchOptions {
  std::vector<std::string> networks{"tower", "compiled", "encoder", "bert"};
  // Where exported networks are kept for the next run. If it is empty, they are not kept.
  std::filesystem::path folder{};
};

struct Bench {
  Client& shm;
  Client& grpc;
  // Null on the host device, which has no baselines.
  Direct* direct;
  Schedule schedule;
  Report& report;
  // The one that the two clients use.
  detail::LocalDaemon& daemon;
  // Shortens and shrinks everything, to show only that it works.
  bool quick;
  // Where the table is printed.
  std::FILE* table;
  TorchOptions torch{};

  // Prints what the report has gained, for a scenario that should not keep its figures until it ends.
  void show_news() const {
    fmt::print(table, "{}", report.news());
    std::fflush(table);
  }
  // The device memory that all processes have taken, or 0 on the host device.
  double device_mib() const {
    return direct != nullptr ? static_cast<double>(direct->used_bytes()) / (1 << 20) : 0;
  }

  // Another daemon on the same device, with no standby.
  Result<detail::LocalDaemon> start_daemon(std::vector<std::string> flags = {}) const {
    flags.emplace_back("--no-standby");
    return detail::LocalDaemon::start(shm.device().kind, flags);
  }
  // Such a daemon that shares the disk cache of the benchmark's own, so that nothing compiles twice.
  Result<detail::LocalDaemon> start_warm_daemon(std::vector<std::string> flags = {}) const {
    flags.insert(flags.end(), {"--cache-dir", daemon.folder() / "cache"});
    return start_daemon(std::move(flags));
  }
  // Between the runs of a Paced contender: several times what the chain takes.
  Duration period() const { return std::chrono::microseconds(direct != nullptr ? 500 : 100'000); }
  // How long a scenario watches for what would take `usual`.
  Duration span(Duration usual) const { return quick ? usual / 20 : usual; }
  // How long a scenario waits for what must not take longer than `usual` on a GPU.
  Duration limit(Duration usual) const { return direct != nullptr ? usual : 30 * usual; }

  // For differences of about one per cent, which the machine's drift would hide: many short blocks.
  Bench finely() const {
    using namespace std::chrono_literals;
    Bench fine = *this;
    if (direct != nullptr && !quick) fine.schedule = {.rounds = 31, .warm_up = 2ms, .block = 7ms};
    return fine;
  }

  // A figure with an interval is measured on several new daemons, with this schedule for each.
  int daemon_turns(int usual) const { return direct != nullptr && !quick ? usual : 2; }
  Schedule for_one_of_many_daemons() const {
    Schedule fine = finely().schedule;
    fine.rounds = std::min(fine.rounds, 13);
    return fine;
  }

  // Adds the timings to the report. Fails if a contender could not be made.
  Status race(const std::vector<Result<Contender>>& entries) const {
    std::vector<Contender> contenders;
    for (const Result<Contender>& entry : entries) {
      GANTRY_TRY(entry);
      contenders.push_back(*entry);
    }
    const auto timings = measure(contenders, schedule);
    GANTRY_TRY(timings);
    report.add_timings(*timings);
    return {};
  }
};

Result<v1::GetStatusResponse> await_standby(const detail::LocalDaemon& daemon);

Status run_chain(const Bench& bench);
Status run_patched(const Bench& bench);
Status run_single(const Bench& bench);
Status run_forward(const Bench& bench);
Status run_matmul(const Bench& bench);
Status run_copy(const Bench& bench);
Status run_dispatch(const Bench& bench);
Status run_varying(const Bench& bench);
Status run_site(const Bench& bench);
Status run_echo(const Bench& bench);
Status run_tick(const Bench& bench);
Status run_tick_with_graph(const Bench& bench);
Status run_tick_with_model(const Bench& bench);
Status run_sparse(const Bench& bench);
Status run_crowd(const Bench& bench);
Status run_crowd_under_mps(const Bench& bench);
Status run_crowd_apart(const Bench& bench);
Status run_tenants(const Bench& bench);
Status run_mixed(const Bench& bench);
Status run_miss(const Bench& bench);
Status run_fallback(const Bench& bench);
Status run_neighbours(const Bench& bench);
Status run_publish(const Bench& bench);
Status run_replica(const Bench& bench);
Status run_inspect(const Bench& bench);
Status run_idle(const Bench& bench);
Status run_scale(const Bench& bench);
Status run_batcher(const Bench& bench);
Status run_game(const Bench& bench);
Status run_game_under_mps(const Bench& bench);
Status run_model(const Bench& bench);
Status run_pooled(const Bench& bench);
Status run_infer(const Bench& bench);
Status run_pooled_under_mps(const Bench& bench);
Status run_pooled_apart(const Bench& bench);
Status run_torch(const Bench& bench);
Status run_torch_under_mps(const Bench& bench);
Status run_python(const Bench& bench);
Status run_tuning(const Bench& bench);
Status run_recovery(const Bench& bench);

// What a Peer that is this program does.
using RoleArguments = std::span<const std::string>;
Status play_tenant(RoleArguments arguments);
Status play_game_server(RoleArguments arguments);
Status play_echo_server(RoleArguments arguments);
Status play_echo_client(RoleArguments arguments);

}  // namespace gantry::bench

// Eight processes that each run the chain as fast as they can, one at a time.
#include <iostream>
#include <thread>

#include "bench/mps.h"
#include "bench/peer.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

constexpr int kTenants = 8;

// Adds the figure "tenants_HOW_per_second", and gives it.
Result<double> race_tenants(const Bench& bench, const std::string& how, const std::string& where,
                            const Mps* mps = nullptr) {
  const Duration length = bench.span(std::chrono::milliseconds(600));
  const auto command = Peer::in_role("tenant", {how, where, std::to_string(length.count())});
  std::vector<Peer> tenants;
  for (int i = 0; i < kTenants; ++i) {
    auto tenant = Peer::start(mps != nullptr ? mps->wrap(command) : command);
    GANTRY_TRY(tenant);
    tenants.push_back(std::move(tenant).value());
  }
  for (Peer& tenant : tenants) GANTRY_TRY(tenant.hear());
  const TimePoint start = Clock::now() + length / 4;
  for (Peer& tenant : tenants) GANTRY_TRY(tenant.say(std::to_string(start.time_since_epoch().count())));
  double chains = 0;
  for (Peer& tenant : tenants) {
    const auto count = tenant.hear();
    GANTRY_TRY(count);
    chains += std::stod(*count);
  }
  const double rate = chains / std::chrono::duration<double>(length).count();
  bench.report.add_figure(fmt::format("tenants_{}_per_second", how), rate,
                          fmt::format("chains, by {} processes", kTenants));
  return rate;
}

// Runs from the word until the end, and counts the chains that end after the start.
Status count_chains(const Contender& chain, Duration length) {
  GANTRY_TRY(chain.prepare(0));
  print_line("ready");
  Duration::rep ticks = 0;
  if (!(std::cin >> ticks)) return {Code::kCancelled, "the benchmark has gone"};
  const TimePoint start{Duration(ticks)};
  std::size_t count = 0;
  for (TimePoint now{}; now < start + length;) {
    GANTRY_TRY(chain.issue(0));
    GANTRY_TRY(chain.wait());
    now = Clock::now();
    if (now >= start && now < start + length) ++count;
  }
  GANTRY_TRY(chain.check(0));
  print_line(std::to_string(count));
  // Taking a context down would disturb those that have not finished.
  std::cin >> ticks;
  return {};
}

}  // namespace

// Takes "shm" and a runtime directory, or "mps" or "contexts" and a target; then the length of the race.
Status play_tenant(RoleArguments arguments) {
  const std::string& how = arguments[0];
  const auto direct = how == "shm" ? nullptr : Direct::open(arguments[1]);
  GANTRY_TRY(direct);
  if (*direct && (*direct)->under_mps() != (how == "mps"))
    return error(Code::kFailedPrecondition, "a tenant {} under MPS", how == "mps" ? "is not" : "is");
  const auto chain = *direct ? chain_in_process(**direct, Launcher::kGraph, {}, how)
                             : chain_through(ConnectOptions{.runtime_dir = arguments[1]}, {}, how);
  GANTRY_TRY(chain);
  return count_chains(*chain, Duration(std::stoll(arguments[2])));
}

Status run_tenants(const Bench& bench) {
  const auto through = race_tenants(bench, "shm", bench.daemon.options().runtime_dir);
  if (!through.ok() || bench.direct == nullptr) return through.status();
  const std::string& target = bench.shm.device().target;
  const auto contexts = race_tenants(bench, "contexts", target);
  GANTRY_TRY(contexts);
  bench.report.add_figure("tenants_vs_contexts", *through / *contexts, "shm / a context and a graph each");

  const auto mps = Mps::start();
  if (!mps.ok()) {
    bench.report.add_gap("tenants_vs_mps", mps.status().message());
    return {};
  }
  const auto shared = race_tenants(bench, "mps", target, &*mps);
  GANTRY_TRY(shared);
  bench.report.add_figure("tenants_vs_mps", *through / *shared, "shm / a graph each under MPS");
  return {};
}

}  // namespace gantry::bench

// Many processes that run the chain: as fast as they can, or now and then. They are clients of the daemon, or
// have a graph each, under MPS or in separate contexts.
#include "bench/scenarios/parts.h"
#include "bench/tenants/tenants.h"
#include "common/cpus.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

// One kind of process, and how many of them are tried.
struct CrowdKind {
  // The start of the kind's keys, and of its timings' names.
  const char* key;
  const char* timing;
  std::size_t most;
  bool chooses_wait;

  std::string rate_key(std::size_t count) const { return fmt::format("{}_{}_per_second", key, count); }
  std::string name(std::size_t count) const { return fmt::format("crowd/{}/{}", count, timing); }
};

constexpr CrowdKind kClientCrowd{"crowd", "shm", 256, false};
// MPS takes no more clients than this.
constexpr CrowdKind kMpsCrowd{"crowd_mps", "mps", 48, true};
// Separate contexts take turns on the GPU, so more of them would only take long to start.
constexpr CrowdKind kApartCrowd{"crowd_apart", "apart", 16, true};

constexpr std::array<std::size_t, 9> kCrowdSizes{1, 2, 4, 8, 16, 32, 48, 128, 256};
// Larger crowds are compared with this one.
constexpr std::size_t kSmallCrowd = 8;
constexpr std::array<std::size_t, 2> kLargeCrowds{48, 256};

Status report_crowd(const Bench& bench, Tenants& tenants, const CrowdKind& kind, std::size_t count) {
  std::span<const Wait> waits;
  if (kind.chooses_wait) waits = kAllWaits;
  if (kind.chooses_wait && std::cmp_less(count, usable_cpus())) waits = kBusyWaits;
  const bool has_goal =
      count == kSmallCrowd || (!kind.chooses_wait && std::ranges::count(kLargeCrowds, count) > 0);
  GANTRY_TRY(tenants.report(kind.name(count),
                            {.tenants = count, .length = bench.span(has_goal ? 300ms : 100ms)}, waits));
  bench.report.add_figure(kind.rate_key(count), bench.report[kind.name(count)].per_second(), "chains");
  return {};
}

// Processes start only when they are needed, so no idle one burdens a small crowd. The curve ends at its
// first failure, since each larger crowd would wait for the same one.
void report_curve(const Bench& bench, Parts& parts, Tenants& tenants, const CrowdKind& kind) {
  for (const std::size_t count : kCrowdSizes) {
    // The host device only shows that it works.
    if (count > (bench.direct != nullptr ? kind.most : 2)) break;
    if (!parts.ended(kind.name(count), report_crowd(bench, tenants, kind, count))) break;
  }
}

Traffic sparse_traffic(const Bench& bench) {
  return {.tenants = bench.direct != nullptr ? 48U : 2U,
          .arrivals = Arrivals::kPoisson,
          .rate = bench.direct != nullptr ? 500.0 : 100.0,
          .warm_up = 200ms,
          .length = bench.span(2s)};
}

// Gives the chains a second of the small crowd, which it measures unless another scenario has.
Result<double> report_tenants(const Bench& bench, Tenants tenants, const CrowdKind& kind,
                              std::string_view how) {
  if (!bench.report.has(kind.name(kSmallCrowd))) GANTRY_TRY(report_crowd(bench, tenants, kind, kSmallCrowd));
  const double rate = bench.report[kind.name(kSmallCrowd)].per_second();
  bench.report.add_figure(fmt::format("tenants_{}_per_second", how), rate,
                          fmt::format("chains, by {} processes", kSmallCrowd));
  return rate;
}

}  // namespace

Status run_sparse(const Bench& bench) {
  return Tenants::chain_clients(bench).report("sparse/shm", sparse_traffic(bench));
}

Status run_crowd(const Bench& bench) {
  Parts parts(bench);
  Tenants clients = Tenants::chain_clients(bench);
  report_curve(bench, parts, clients, kClientCrowd);
  Report& report = bench.report;
  for (const std::size_t count : kLargeCrowds) {
    if (!report.has(kClientCrowd.name(count))) continue;
    const Timing& large = report[kClientCrowd.name(count)];
    const Timing& small = report[kClientCrowd.name(kSmallCrowd)];
    report.add_figure(fmt::format("crowd_{}", count), large.per_second() / small.per_second(),
                      fmt::format("{} / {}, in chains a second", large.name, small.name));
    report.add_figure(fmt::format("crowd_{}_p99_vs_median", count), large.p99_us / large.median_us,
                      large.name);
  }
  return parts.outcome();
}

// The baseline of "sparse" is here too, since these processes are slow to start.
Status run_crowd_under_mps(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  const auto mps = Mps::start();
  if (!mps.ok()) {
    bench.report.add_gap("crowd_mps", mps.status().message());
    return {};
  }
  Parts parts(bench);
  Tenants graphs = Tenants::baselines(bench, "chain", &*mps);
  report_curve(bench, parts, graphs, kMpsCrowd);
  if (parts.ended("sparse/mps", graphs.report("sparse/mps", sparse_traffic(bench), kBusyWaits)) &&
      bench.report.has("sparse/shm")) {
    bench.report.add_ratio("sparse_vs_graph", "sparse/shm", "sparse/mps");
    bench.show_news();
  }
  return parts.outcome();
}

Status run_crowd_apart(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  Parts parts(bench);
  Tenants graphs = Tenants::baselines(bench, "chain");
  report_curve(bench, parts, graphs, kApartCrowd);
  return parts.outcome();
}

Status run_tenants(const Bench& bench) {
  const auto through = report_tenants(bench, Tenants::chain_clients(bench), kClientCrowd, "shm");
  if (!through.ok() || bench.direct == nullptr) return through.status();
  const auto contexts = report_tenants(bench, Tenants::baselines(bench, "chain"), kApartCrowd, "contexts");
  GANTRY_TRY(contexts);
  bench.report.add_figure("tenants_vs_contexts", *through / *contexts, "shm / a context and a graph each");

  const auto mps = Mps::start();
  if (!mps.ok()) {
    bench.report.add_gap("tenants_vs_mps", mps.status().message());
    return {};
  }
  const auto shared = report_tenants(bench, Tenants::baselines(bench, "chain", &*mps), kMpsCrowd, "mps");
  GANTRY_TRY(shared);
  bench.report.add_figure("tenants_vs_mps", *through / *shared, "shm / a graph each under MPS");
  return {};
}

}  // namespace gantry::bench

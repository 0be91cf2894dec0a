// The baseline of the scenario "pooled": processes that each have the network to themselves, under MPS or in
// contexts of their own.
#include <set>

#include "bench/calls/served_model.h"
#include "bench/scenarios/parts.h"
#include "common/cpus.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

// Tries each way, and reports the fastest. Gives its rows a second, or 0 if every way failed.
double report_best_way(const Bench& bench, Parts& parts, Tenants& callers, std::string_view how,
                       std::size_t count, std::size_t rows) {
  const std::string label = rows == 1 ? std::to_string(count) : fmt::format("{}x{}", count, rows);
  const std::string name = fmt::format("{}/{}", how, label);
  std::span<const PassWay> ways = kCallerWays;
  if (std::cmp_less(count, usable_cpus())) ways = kBusyCallerWays;
  parts.ended(
      name,
      callers.report(name, {.tenants = count, .calls = calls_of(rows), .length = bench.span(200ms)}, ways));
  if (!bench.report.has(name)) return 0;
  const double rate = bench.report[name].per_second();
  bench.report.add_figure(fmt::format("{}_{}_per_second", how, label), rate, "rows");
  bench.show_news();
  return rate;
}

// The figure is left out if "pooled" has not run.
void compare_with_pooled(const Bench& bench, std::string_view callers, double mps, std::string_view meaning) {
  const auto pooled = bench.report.figure(fmt::format("pooled_{}_per_second", callers));
  if (pooled && mps > 0)
    bench.report.add_figure(fmt::format("pooled_{}_vs_mps", callers), *pooled / mps, std::string(meaning));
  bench.show_news();
}

}  // namespace

Status run_pooled_under_mps(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  const auto questions = questions_file(bench);
  GANTRY_TRY(questions);
  const double device_before = bench.device_mib();
  const auto mps = Mps::start();
  if (!mps.ok()) {
    bench.report.add_gap("pooled_mps", mps.status().message());
    return {};
  }
  Tenants callers = Tenants::baselines(bench, "model", &*mps, *questions);
  GANTRY_TRY(callers.grow_to(1));
  if (const Status grown = callers.grow_to(48, 25s); !grown.ok())
    bench.report.add_gap(fmt::format("more than {} processes under MPS", callers.size()), grown.message());
  const std::size_t most = callers.size();
  bench.report.add_figure("mps_device_mib", bench.device_mib() - device_before,
                          fmt::format("for MPS and {} processes", most));
  bench.show_news();

  Parts parts(bench);
  double best = 0;
  for (const std::size_t count : std::set<std::size_t>{1, 2, 4, 8, 16, 32, most}) {
    if (count > most) continue;
    const double rate = report_best_way(bench, parts, callers, "mps", count, 1);
    if (count == 8) compare_with_pooled(bench, "8", rate, "over MPS with 8 processes");
    best = std::max(best, rate);
  }
  for (const char* count : {"48", "256"}) compare_with_pooled(bench, count, best, "over MPS's best");
  compare_with_pooled(bench, "48x8", report_best_way(bench, parts, callers, "mps", most, kCallRows.back()),
                      fmt::format("over MPS with {} processes", most));
  return parts.outcome();
}

Status run_pooled_apart(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  const auto questions = questions_file(bench);
  GANTRY_TRY(questions);
  Tenants callers = Tenants::baselines(bench, "model", nullptr, *questions);
  Parts parts(bench);
  // Each context takes half a GiB, so a smaller card holds fewer.
  for (const std::size_t count : {1, 2, 4, 8, 16}) {
    if (const Status grown = callers.grow_to(count); !grown.ok()) {
      bench.report.add_gap(fmt::format("{} separate contexts", count), grown.message());
      break;
    }
    report_best_way(bench, parts, callers, "apart", count, 1);
  }
  return parts.outcome();
}

}  // namespace gantry::bench

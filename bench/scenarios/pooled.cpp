// Many processes that call the example's model, each with one call in flight: through the library, and
// through the Open Inference Protocol.
#include <deque>
#include <thread>

#include "bench/calls/served_model.h"
#include "bench/growth.h"
#include "bench/scenarios/parts.h"
#include "common/ring_layout.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

// Clients in this process that each call with one row of the questions.
class LocalCallers {
 public:
  Status grow_to(std::size_t count, const ConnectOptions& options) {
    while (callers_.size() < count) {
      auto gpu = connect(options);
      GANTRY_TRY(gpu);
      auto model = gpu->model(ServedModel::kName);
      GANTRY_TRY(model);
      callers_.emplace_back(std::move(*gpu), std::move(*model));
    }
    return {};
  }

  Status call_together(Questions& questions) {
    questions.deal(callers_.size());
    std::vector<Ticket> tickets;
    tickets.reserve(callers_.size());
    for (std::size_t i = 0; i < callers_.size(); ++i) {
      tickets.push_back(callers_[i].second.submit(questions.positions().subspan(i, 1),
                                                  questions.evaluations().subspan(i, 1)));
    }
    for (Ticket& ticket : tickets) GANTRY_TRY(ticket.wait());
    return questions.check();
  }

 private:
  std::deque<std::pair<Client, Model>> callers_;
};

// The callers are in this process, so that what any process takes is not counted.
Status report_callers_memory(const Bench& bench, ServedModel& served, std::size_t count) {
  auto questions = Questions::load(served.questions(), 1);
  GANTRY_TRY(questions);
  LocalCallers callers;
  // What only the first caller costs is not growth.
  GANTRY_TRY(callers.grow_to(1, served.daemon().options()));
  GANTRY_TRY(callers.call_together(*questions));
  const Growth growth(served.daemon());
  const double device_before = bench.device_mib();
  GANTRY_TRY(callers.grow_to(1 + count, served.daemon().options()));
  // A ring takes memory as its slots are first used.
  const std::size_t calls = bench.direct != nullptr ? wire::kSlots : 1;
  for (std::size_t i = 0; i < calls; ++i) GANTRY_TRY(callers.call_together(*questions));
  const auto each = static_cast<double>(count);
  bench.report.add_figure("caller_host_kib", growth.kib() / each, "in the library and the daemon");
  if (bench.direct != nullptr)
    bench.report.add_figure("caller_device_kib", 1024 * (bench.device_mib() - device_before) / each,
                            "in the daemon");
  return {};
}

Status report_swap(const Bench& bench, ServedModel& served, Tenants& callers, std::size_t count) {
  std::chrono::duration<double, std::milli> took{};
  const auto swap = [&] {
    const TimePoint start = Clock::now();
    Status published = served.publish();
    took = Clock::now() - start;
    // The old generation is freed a moment later.
    std::this_thread::sleep_for(bench.span(200ms));
    return published;
  };
  const auto timing =
      served.report_run(callers, "model_swap", {.tenants = count, .calls = calls_of(1), .meanwhile = swap});
  GANTRY_TRY(timing);
  bench.report.add_figure("model_swap_max_us", timing->max_us,
                          fmt::format("the slowest call of {} callers", count));
  bench.report.add_figure("model_swap_ms", took.count(), "to publish the model again meanwhile");
  return {};
}

}  // namespace

Status run_pooled(const Bench& bench) {
  const double device_before = bench.device_mib();
  const auto started = ServedModel::start(bench);
  GANTRY_TRY(started);
  ServedModel& served = **started;
  // The host device only shows that it works.
  const auto counts =
      bench.direct != nullptr ? std::vector<std::size_t>{8, 48, 256} : std::vector<std::size_t>{1, 2};
  Parts parts(bench);
  parts.ended("sizes", served.report_sizes("size"));

  Tenants callers = served.callers();
  const auto measure = [&](const std::string& name, const Traffic& traffic) {
    const auto timing = served.report_run(callers, name, traffic);
    return parts.ended(name, timing.status()) ? timing->per_second() : 0;
  };
  const Duration length = bench.span(400ms);
  // These only fill in the curve that bench/plot.py draws.
  for (const std::size_t count : {1, 2, 4, 16, 32, 128}) {
    if (bench.direct != nullptr)
      measure(fmt::format("pooled/{}", count),
              {.tenants = count, .calls = calls_of(1), .length = length / 2});
  }
  for (const std::size_t count : counts) {
    const double peak =
        measure(fmt::format("pooled/{}", count), {.tenants = count, .calls = calls_of(1), .length = length});
    if (count == counts.front() || peak == 0) continue;
    measure(fmt::format("pooled/{}x8", count),
            {.tenants = count, .calls = calls_of(kCallRows.back()), .length = length});
    for (const int percent : {10, 50, 90}) {
      measure(fmt::format("poisson/{}/{}", count, percent), {.tenants = count,
                                                             .arrivals = Arrivals::kPoisson,
                                                             .rate = peak * percent / 100,
                                                             .calls = calls_of(1),
                                                             .length = length});
    }
  }
  if (bench.direct != nullptr) {
    bench.report.add_figure("pooled_device_mib", bench.device_mib() - device_before,
                            fmt::format("for the daemon, the model and {} callers", callers.size()));
    bench.show_news();
  }
  parts.ended("model_swap", report_swap(bench, served, callers, counts[1]));
  parts.ended("caller_memory",
              served.limited_to(10s, [&] { return report_callers_memory(bench, served, counts.back()); }));
  return parts.outcome();
}

Status run_infer(const Bench& bench) {
  const auto served = ServedModel::start(bench);
  GANTRY_TRY(served);
  Parts parts(bench);
  Tenants callers = (*served)->callers("infer");
  double peak = 0;
  for (const std::size_t count :
       bench.direct != nullptr ? std::vector<std::size_t>{1, 8, 48} : std::vector<std::size_t>{1, 2}) {
    const std::string name = fmt::format("infer/{}", count);
    const auto timing = (*served)->report_run(
        callers, name, {.tenants = count, .calls = calls_of(1), .length = bench.span(400ms)});
    if (parts.ended(name, timing.status())) peak = std::max(peak, timing->per_second());
  }
  if (peak > 0) bench.report.add_figure("infer_peak_per_second", peak, "calls of ModelInfer with one row");
  return parts.outcome();
}

}  // namespace gantry::bench

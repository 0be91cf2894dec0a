#include "client/load/load_test.h"

#include <cstring>

#include "client/load/crew.h"
#include "client/load/load.pb.h"
#include "client/load/schedule.h"
#include "client/load/units.h"
#include "common/errors.h"

namespace gantry::load {
namespace {

using namespace std::chrono_literals;

constexpr Duration kProgressPeriod = 200ms;
// This is above the daemon's default limits for a batch and for a compile together.
constexpr Duration kPatience = 3min;
// This many batches in flight keep a device busy.
constexpr std::uint32_t kProbeDepth = 16;
// A p99 of fewer batches means little.
constexpr double kFewestSamples = 100;

void absorb(const Update& update, Tally& tally) {
  for (std::size_t at = 0; at < update.samples().size(); at += sizeof(Sample)) {
    Sample sample;
    std::memcpy(&sample, &update.samples()[at], sizeof sample);
    tally.add(sample);
  }
  for (const Update::Failure& failure : update.failures()) {
    std::string& message = tally.failures[{failure.step(), code_from_number(failure.code())}].message;
    if (message.empty()) message = failure.message();
  }
  for (int i = 0; i < update.resolutions_size(); ++i) tally.resolutions.at(i) += update.resolutions(i);
  tally.unsent += update.unsent();
}

std::string progress_of(const Tally& tally, Nanoseconds measured, Nanoseconds duration) {
  if (measured <= 0ns) return "warming up";
  const Histogram& latency = tally.all.latency;
  return fmt::format("{:.1f}/{:g} s, {} batches, p50 {}, p99 {}, {} failed", in_seconds(measured),
                     in_seconds(duration), format_count(static_cast<double>(latency.count())),
                     format_time(latency.percentile(50)), format_time(latency.percentile(99)),
                     tally.all.failed);
}

class Conductor {
 public:
  Conductor(Results& results, const OnProgress& on_progress)
      : results_(results), plan_(results.plan), on_progress_(on_progress) {}
  Conductor(const Conductor&) = delete;
  Conductor& operator=(const Conductor&) = delete;
  ~Conductor() { results_.signal = crew_.signal(); }

  Status conduct(const Assignment& assignment) {
    GANTRY_TRY(set_up(assignment));
    if (!plan_.sweep) return run(plan_.rate, plan_.depth);
    if (!plan_.rate) GANTRY_TRY(run({}, kProbeDepth));
    const double first = plan_.rate ? *plan_.rate : results_.runs.back().throughput();
    if (first < kMinRate) return {};
    Search search(first, kFewestSamples / in_seconds(plan_.duration));
    while (const auto rate = search.next()) {
      GANTRY_TRY(run(rate, 0));
      search.record(*rate, results_.passed(results_.runs.back()));
    }
    return {};
  }

 private:
  Status set_up(const Assignment& assignment) {
    GANTRY_TRY(crew_.start(assignment));
    std::uint32_t ready = 0;
    while (true) {
      const auto done = crew_.gather(Clock::now() + kProgressPeriod, [&](const Update& update) {
        ++ready;
        results_.device = update.device();
      });
      if (!done.ok() || *done) return done.status();
      on_progress_(fmt::format("setting up: {} of {} clients are ready", ready, plan_.clients));
    }
  }

  Status run(std::optional<double> rate, std::uint32_t depth) {
    // The run starts late enough for every client to have its order.
    const TimePoint start = Clock::now() + 20ms + plan_.clients * 200us;
    const TimePoint begin = start + plan_.warm_up;
    Order order;
    order.set_start_ns(Nanoseconds(start.time_since_epoch()).count());
    order.set_rate(rate.value_or(0));
    order.set_depth(rate ? kMaxDepth : depth);
    Tally& tally = results_.runs.emplace_back(rate, plan_.duration, results_.mix.size());
    const Crew::OnUpdate on_update = [&](const Update& update) { absorb(update, tally); };
    const std::string prefix = !plan_.sweep ? ""
                                            : fmt::format("run {}, {}: ", results_.runs.size(),
                                                          rate ? format_count(*rate) + "/s" : "closed loop");

    Status status = crew_.send(order);
    while (status.ok()) {
      const auto done = crew_.gather(Clock::now() + kProgressPeriod, on_update);
      if (done.ok() && *done) return {};
      status = done.status();
      const Nanoseconds measured = Clock::now() - begin;
      on_progress_(prefix + progress_of(tally, measured, plan_.duration));
      if (measured > plan_.duration + kPatience)
        status = error(Code::kDeadlineExceeded, "batches were still in flight {} after the end",
                       format_time(kPatience));
    }
    tally.elapsed = std::clamp<Nanoseconds>(Clock::now() - begin, 0ns, tally.elapsed);
    crew_.stop(on_update);
    return status;
  }

  Results& results_;
  const Plan& plan_;
  const OnProgress& on_progress_;
  Crew crew_;
};

}  // namespace

bool Results::passed(const Tally& run) const {
  return run.rate && plan.p99_limit && run.meets(*plan.p99_limit) && (cut_short.ok() || &run != &runs.back());
}

const Tally* Results::best() const {
  const Tally* found = nullptr;
  for (const Tally& run : runs) {
    if (passed(run) && (found == nullptr || run.rate > found->rate)) found = &run;
  }
  return found;
}

Status Results::verdict() const {
  GANTRY_TRY(cut_short);
  const Tally& run = shown();
  if (!run.failures.empty()) {
    const auto& [key, failure] = *run.failures.begin();
    return error(key.second, "{} failed: {}", mix[key.first].name, failure.message);
  }
  if (!plan.p99_limit || (plan.sweep ? best() != nullptr : run.meets(*plan.p99_limit))) return {};
  const std::string limit = format_time(*plan.p99_limit);
  if (plan.sweep) return error(Code::kDeadlineExceeded, "no rate that was tried keeps p99 within {}", limit);
  if (run.unsent > 0) return error(Code::kDeadlineExceeded, "the rate was not kept up");
  if (run.all.latency.count() == 0)
    return error(Code::kOutOfRange, "no batch was due; raise --rate or --duration");
  return error(Code::kDeadlineExceeded, "p99 is {}, over the limit of {}",
               format_time(run.all.latency.percentile(99)), limit);
}

Results run_load_test(const job::Job& job, const Mix& mix, const Plan& plan, ConnectOptions daemon,
                      const OnProgress& on_progress) {
  daemon = job::connect_options(job, std::move(daemon));
  const bool grpc = daemon.transport == Transport::kGrpc || !daemon.address.empty();
  Results results{.transport = grpc ? "grpc" : "shm", .plan = plan, .mix = mix};
  results.cut_short = Conductor(results, on_progress).conduct({job, mix, plan, daemon});
  return results;
}

}  // namespace gantry::load

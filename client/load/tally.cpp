#include "client/load/tally.h"

#include <algorithm>

namespace gantry::load {
namespace {

constexpr int kTimelineSlices = 100;

void count_in(Series& series, const Sample& sample) {
  if (sample.code == Code::kOk) {
    series.latency.add(Nanoseconds(sample.latency_ns));
  } else {
    ++series.failed;
  }
}

}  // namespace

Tally::Tally(std::optional<double> offered, Nanoseconds duration, std::size_t mix_size)
    : rate(offered),
      elapsed(duration),
      steps(mix_size),
      slice(std::max<Nanoseconds>(duration / kTimelineSlices, std::chrono::milliseconds(10))) {}

void Tally::add(const Sample& sample) {
  count_in(steps.at(sample.step), sample);
  if (sample.code != Code::kOk) ++failures[{sample.step, sample.code}].count;
  if (sample.kind == SampleKind::kEviction) return;

  count_in(all, sample);
  const std::size_t index = sample.due_ns / slice.count();
  if (index >= timeline.size()) timeline.resize(index + 1);
  count_in(timeline[index], sample);
  send_delay.add(Nanoseconds(sample.sent_ns));
  elapsed = std::max(elapsed, Nanoseconds(sample.due_ns + sample.latency_ns));
  if (sample.code != Code::kOk || sample.kind == SampleKind::kUnreported) return;
  count_in(sample.kind == SampleKind::kHit ? hits : misses, sample);
  replayed += sample.replayed;
}

double Tally::throughput() const {
  return elapsed.count() > 0 ? static_cast<double>(all.latency.count()) / in_seconds(elapsed) : 0;
}

bool Tally::meets(Nanoseconds p99_limit) const {
  return failures.empty() && unsent == 0 && all.latency.count() > 0 &&
         all.latency.percentile(99) <= p99_limit;
}

}  // namespace gantry::load

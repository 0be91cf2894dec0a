#include "server/metrics/registry.h"

#include "common/errors.h"

namespace gantry::metrics {
namespace {

void add(Histogram& sum, const Histogram& part) {
  for (std::size_t i = 0; i < sum.buckets.size(); ++i) sum.buckets[i].add(part.buckets[i].get());
  sum.nanoseconds.add(part.nanoseconds.get());
}

void add(WorkerStats& sum, const WorkerStats& part) {
  for (std::size_t i = 0; i < sum.resolutions.size(); ++i) {
    sum.resolutions[i].count.add(part.resolutions[i].count.get());
    add(sum.resolutions[i].duration, part.resolutions[i].duration);
  }
  for (std::size_t i = 0; i < sum.transports.size(); ++i) {
    sum.transports[i].launches.add(part.transports[i].launches.get());
    add(sum.transports[i].batch_duration, part.transports[i].batch_duration);
  }
  for (const auto count : {&WorkerStats::epoch, &WorkerStats::pdl_dropped, &WorkerStats::replays,
                           &WorkerStats::graphs_built, &WorkerStats::storms, &WorkerStats::modules,
                           &WorkerStats::expired, &WorkerStats::dispatch_nanoseconds}) {
    (sum.*count).add((part.*count).get());
  }
  add(sum.load_wait, part.load_wait);
}

}  // namespace

Result<std::unique_ptr<Registry>> Registry::create(std::size_t max_domains) {
  auto registry = std::make_unique<Registry>();
  while (registry->pages_.size() < max_domains) {
    auto memory = sealed_memory("gantry-stats", sizeof(WorkerStats));
    GANTRY_TRY(memory);
    auto mapping = Mapping::map(memory->get(), sizeof(WorkerStats));
    GANTRY_TRY(mapping);
    registry->pages_.push_back({std::move(memory).value(), std::move(mapping).value()});
  }
  return registry;
}

std::unique_ptr<WorkerStats> Registry::total() const {
  auto sum = std::make_unique<WorkerStats>();
  for (const WorkerPage& page : pages_) add(*sum, page.stats());
  return sum;
}

std::uint64_t Registry::epoch() const {
  std::uint64_t sum = 0;
  for (const WorkerPage& page : pages_) sum += page.stats().epoch.get();
  return sum;
}

}  // namespace gantry::metrics

#include "server/worker/run/lane_trace.h"

#include <algorithm>

#include "common/extents.h"

namespace gantry::worker {
namespace {

// Writes each kernel's name once, as in "embed, linear, ...". It allocates nothing.
void name_kernels(const Plan& plan, std::span<char> text) {
  constexpr std::string_view kSeparator = ", ";
  constexpr std::string_view kMore = "...";
  std::size_t size = 0;
  const auto append = [&](std::string_view part) {
    size += part.copy(text.data() + size, text.size() - size);
  };
  std::array<std::string_view, 32> named;
  auto named_end = named.begin();
  const LaunchSite* latest = nullptr;
  for (const Plan::Launch& launch : plan.launches) {
    if (std::exchange(latest, launch.site) == launch.site) continue;
    const std::string_view name = launch.site->program()->name;
    if (std::find(named.begin(), named_end, name) != named_end) continue;
    if (size > 0) append(kSeparator);
    const bool fits =
        size + name.size() + kSeparator.size() + kMore.size() <= text.size() && named_end != named.end();
    if (!fits && size > 0) return append(kMore);
    append(name.substr(0, text.size() - kSeparator.size() - kMore.size()));
    *named_end++ = name;
  }
}

}  // namespace

using metrics::trace_time;

void LaneTrace::taken(const wire::RingConsumer& ring, std::uint64_t number, TimePoint now) {
  const std::uint64_t index = area_.batches.load(std::memory_order_relaxed);
  current_ = index < area_.records.size() ? &area_.records[index] : &unrecorded_;
  in_flight_[number % wire::kSlots] = current_;
  current_->client.set(client_);
  current_->number.set(number);
  current_->submitted.set(ring.submitted_at(number));
  current_->taken.set(trace_time(now));
  area_.batches.store(index + 1, std::memory_order_release);
}

void LaneTrace::missed() {
  if (current_->missed.get() == 0) current_->missed.set(trace_time(Clock::now()));
}

void LaneTrace::resolved(const Plan& plan, std::uint32_t flags) {
  current_->dry = (flags & (wire::kSpecialize | wire::kPrepare)) != 0 ? 1 : 0;
  current_->launches = plan.kernels;
  current_->misses = plan.launches.size() - plan.site_hits;
  const Pass pass = std::exchange(pass_, {});
  current_->rows = pass.rows;
  current_->size = pass.size;
  pass.model.empty() ? name_kernels(plan, current_->kernel)
                     : void(pass.model.copy(current_->kernel.data(), current_->kernel.size()));
  current_->resolved.store(trace_time(Clock::now()), std::memory_order_release);
}

void LaneTrace::replayed() { current_->replayed.store(true, std::memory_order_relaxed); }

void LaneTrace::profiled(const v1::Findings& findings, TimePoint ended) {
  const std::size_t first = area_.items_used;
  if (findings.items().empty() || first + findings.items_size() > area_.items.size()) return;
  const v1::ItemProfile& last = *findings.items().rbegin();
  const std::uint64_t start = trace_time(ended) - last.start_ns() - last.time_ns();
  for (std::size_t next = first; const v1::ItemProfile& item : findings.items()) {
    metrics::ItemRecord& record = area_.items[next++];
    record = {start + item.start_ns(), item.time_ns(),           item.index(),
              extents_in(item.grid()), extents_in(item.block()), item.shared_bytes(),
              item.registers(),        item.occupancy(),         {}};
    findings.names(static_cast<int>(item.name())).copy(record.name.data(), record.name.size());
  }
  area_.items_used = first + findings.items_size();
  current_->first_item = first;
  current_->items.store(findings.items_size(), std::memory_order_release);
}

void LaneTrace::failed(Code code) {
  current_->code.store(static_cast<std::uint32_t>(code), std::memory_order_relaxed);
}

void LaneTrace::launched() { current_->launched.set(trace_time(Clock::now())); }

void LaneTrace::ended(std::uint64_t number, TimePoint now) {
  // A short batch can end in the step that launched it, whose time is from before.
  if (metrics::BatchRecord* record = std::exchange(in_flight_[number % wire::kSlots], nullptr))
    record->ended.set(std::max({trace_time(now), record->taken.get(), record->launched.get()}));
}

void LaneTrace::called(std::uint64_t number, const std::string& model, std::uint32_t rows) {
  metrics::BatchRecord* record = in_flight_[number % wire::kSlots];
  if (record == nullptr) return;
  record->rows = rows;
  model.copy(record->kernel.data(), record->kernel.size());
  record->launched.set(trace_time(Clock::now()));
  record->resolved.store(record->taken.get(), std::memory_order_release);
}

void LaneTrace::answered(std::uint64_t number, Code code, TimePoint now) {
  if (metrics::BatchRecord* record = in_flight_[number % wire::kSlots])
    record->code.store(static_cast<std::uint32_t>(code), std::memory_order_relaxed);
  ended(number, now);
}

}  // namespace gantry::worker

#include "server/supervisor/base/trace.h"

#include "common/errors.h"
#include "common/extents.h"
#include "server/metrics/trace_area.h"

namespace gantry::supervisor {
namespace {

// Making a part holds up the event loop, and with it gRPC clients' batches.
constexpr int kBatchesInPart = 512;
// A part ends with the batch that brings it to this many items, and no batch has more.
constexpr int kItemsInPart = 8192;
// A trace holds this many clients, and this many compiles. With names cut short, the first part then stays
// under gRPC's 4 MiB.
constexpr int kMaxTracedOthers = 8192;
constexpr std::size_t kMaxTracedNameBytes = 100;

// A name that is cut short, or that a stray kernel has written over, must still be UTF-8.
std::string ascii_start(std::string_view name) {
  std::string text(name.substr(0, std::min(name.find('\0'), kMaxTracedNameBytes)));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

void describe_item(const metrics::ItemRecord& record, v1::TracedItem& item) {
  item.set_name(ascii_start({record.name.data(), record.name.size()}));
  v1::ItemProfile& profile = *item.mutable_profile();
  profile.set_index(record.index);
  profile.set_start_ns(record.start);
  profile.set_time_ns(record.time);
  if (record.block.x == 0) return;
  set_extents(record.grid, *profile.mutable_grid());
  set_extents(record.block, *profile.mutable_block());
  profile.set_shared_bytes(record.shared_bytes);
  profile.set_registers(record.registers);
  profile.set_occupancy(record.occupancy);
}

void describe_batch(const metrics::TraceArea& area, const metrics::BatchRecord& record,
                    v1::TracedBatch& batch) {
  batch.set_client(record.client.get());
  batch.set_number(record.number.get());
  batch.set_submitted_ns(record.submitted.get());
  batch.set_taken_ns(record.taken.get());
  batch.set_ended_ns(record.ended.get());
  batch.set_launched_ns(record.launched.get());
  batch.set_code(record.code.load(std::memory_order_relaxed));
  batch.set_replayed(record.replayed.load(std::memory_order_relaxed));
  batch.set_resolved_ns(record.resolved.load(std::memory_order_acquire));
  batch.set_missed_ns(record.missed.get());
  if (batch.resolved_ns() == 0) return;
  batch.set_launches(record.launches);
  batch.set_misses(record.misses);
  batch.set_rows(record.rows);
  batch.set_size(record.size);
  batch.set_dry(record.dry != 0);
  batch.set_kernel(ascii_start({record.kernel.data(), record.kernel.size()}));
  const std::size_t items = std::min<std::size_t>(record.items.load(std::memory_order_acquire), kItemsInPart);
  const std::size_t first = record.first_item;
  for (std::size_t i = first; i < std::min(first + items, area.items.size()); ++i)
    describe_item(area.items[i], *batch.add_items());
}

}  // namespace

void Trace::add(const v1::ClientInfo& client) {
  if (covers(client.identity()) && head_ && head_->clients_size() < kMaxTracedOthers)
    *head_->add_clients() = client;
}

void Trace::add(const std::string& identity, const v1::TracedCompile& compile) {
  if (!covers(identity) || !head_ || head_->compiles_size() >= kMaxTracedOthers) return;
  (*head_->add_compiles() = compile).set_kernel(ascii_start(compile.kernel()));
}

Result<SharedDescriptor> Trace::add_area() {
  auto memory = sealed_memory("gantry-trace", sizeof(metrics::TraceArea));
  GANTRY_TRY(memory);
  auto mapping = Mapping::map(memory->get(), sizeof(metrics::TraceArea), Mapping::Access::kRead);
  GANTRY_TRY(mapping);
  areas_.push_back({SharedDescriptor(std::move(memory).value()), std::move(mapping).value()});
  return areas_.back().descriptor;
}

void Trace::stop() {
  std::uint64_t left_out = 0;
  for (Area& area : areas_) {
    const std::uint64_t batches =
        area.mapping.as<const metrics::TraceArea>()->batches.load(std::memory_order_acquire);
    area.records = std::min<std::uint64_t>(batches, metrics::TraceArea::kRecords);
    left_out += batches - area.records;
  }
  if (head_) head_->set_batches_left_out(left_out);
}

std::optional<v1::TraceResponse> Trace::next_part() {
  if (head_) return std::exchange(head_, std::nullopt);
  while (!areas_.empty() && areas_.front().sent == areas_.front().records) areas_.pop_front();
  if (areas_.empty()) return std::nullopt;
  v1::TraceResponse part;
  Area& area = areas_.front();
  const auto& recorded = *area.mapping.as<const metrics::TraceArea>();
  for (int items = 0;
       area.sent < area.records && part.batches_size() < kBatchesInPart && items < kItemsInPart;
       ++area.sent) {
    v1::TracedBatch& batch = *part.add_batches();
    describe_batch(recorded, recorded.records[area.sent], batch);
    items += batch.items_size();
  }
  return part;
}

}  // namespace gantry::supervisor

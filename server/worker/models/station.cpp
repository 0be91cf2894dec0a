#include "server/worker/models/station.h"

#include <cstring>

namespace gantry::worker {
namespace {

// What a station's ring holds in place of a batch, which can take hundreds of KiB.
struct BatchName {
  std::size_t size = 0;
  Access access = Access::kCopied;
};

}  // namespace

Result<Station::Parts> Station::make_parts(device::Device& device, const Blueprint& blueprint,
                                           const protocol::StationMemory& addresses) {
  const protocol::Segment& scratch = addresses.scratch();
  const protocol::Segment& staging = addresses.staging();
  auto on_device = device.create_segment(device::MemoryKind::kDevice, scratch.address(), scratch.size());
  if (!on_device.ok()) return within("its scratch memory", on_device.status());
  GANTRY_TRY(device.zero(scratch.address(), scratch.size()));
  auto on_host = device.create_segment(device::MemoryKind::kHost, staging.address(), staging.size());
  if (!on_host.ok()) return within("the memory for its rows", on_host.status());

  // Both ends of the rings are on the dispatch thread, so they need no doorbell.
  const auto requests = sealed_memory("gantry-passes", sizeof(wire::RequestArea));
  GANTRY_TRY(requests);
  const auto replies = sealed_memory("gantry-pass-replies", sizeof(wire::ReplyArea));
  GANTRY_TRY(replies);
  auto producer = wire::RingProducer::open(requests->get(), replies->get(), Descriptor());
  GANTRY_TRY(producer);
  auto consumer = wire::RingConsumer::open(requests->get(), replies->get(), Descriptor());
  GANTRY_TRY(consumer);
  auto stream = device.create_stream(consumer->state().signals, device::Priority::kNormal);
  GANTRY_TRY(stream);

  return Parts{{std::move(on_device->segment), std::move(on_host->segment)},
               Staging(blueprint.model, blueprint.layout, reinterpret_cast<std::byte*>(staging.address())),
               std::move(producer).value(),
               {std::move(consumer).value(), std::move(stream).value()}};
}

Station::Station(const Shared& shared, Dispatcher& dispatcher, const Blueprint& blueprint,
                 const protocol::StationMemory& addresses, Parts parts, std::uint64_t number,
                 std::vector<LaunchSite> kernels)
    : dispatcher_(dispatcher),
      blueprint_(blueprint),
      memory_(std::move(parts.memory)),
      staging_(std::move(parts.staging)),
      producer_(std::move(parts.producer)) {
  const auto batch_named = [&blueprint](std::span<const std::byte> bytes) {
    BatchName name;
    GANTRY_CHECK(bytes.size() == sizeof name);
    std::memcpy(&name, bytes.data(), sizeof name);
    return std::span(blueprint.pass(name.size, name.access).batch);
  };
  auto lane = std::make_unique<Lane>(
      shared, std::move(parts.endpoint),
      Lane::Options{
          .client = number, .own_items = blueprint.layout.inputs.size(), .batch_named = batch_named});
  Scope& scope = lane->scope();
  for (std::size_t i = 0; i < kernels.size(); ++i) scope.add_kernel(Handle(i + 1), std::move(kernels[i]));
  for (std::uint64_t handle = 0; const auto& [address, size, read_only] : blueprint.buffers_at(addresses))
    scope.add_buffer(Handle(++handle), {address, size, read_only});
  lane_ = &dispatcher.add_own(std::move(lane));
}

bool Station::submit(std::size_t size, Access access, std::uint32_t flags) {
  TimePoint now = Clock::now();
  dispatcher_.watch(*lane_, now);
  // The outputs of a pass that is still running would be taken for this one's.
  const bool watches = flags == 0 && blueprint_.pass(size, access).is_watchable && !busy();
  watch_.clear();
  if (watches) staging_.watch_outputs(blueprint_.rows(size), watch_);
  const BatchName name{size, access};
  // No pass depends on the one before, so each claims to have seen every abort.
  if (!producer_.try_submit(std::as_bytes(std::span(&name, 1)), flags, UINT64_MAX, producer_.done(),
                            TimePoint::max(), now))
    return false;
  dispatcher_.serve(*lane_, now);
  return true;
}

Status Station::outcome() {
  Status first;
  while (auto reply = producer_.next_reply()) {
    if (first.ok()) first = Status(reply->code, std::move(reply->payload));
  }
  return first;
}

std::pair<Station::Memory, Endpoint> Station::close() {
  return {std::move(memory_), dispatcher_.remove(*std::exchange(lane_, nullptr))};
}

}  // namespace gantry::worker

#include "server/supervisor/scope/buffers.h"

#include "common/text.h"

namespace gantry::supervisor {
namespace {

void describe_buffer(Handle handle, const Buffers::Buffer& buffer, protocol::Buffer& message) {
  message.set_handle(handle.value());
  message.set_address(buffer.address());
  message.set_size(buffer.size);
  message.set_last_batch(buffer.last_batch);
  message.set_has_margins(buffer.margin != 0);
  message.set_name(buffer.label.name());
  message.set_type(buffer.label.type());
  message.set_mapped(buffer.mapped);
}

}  // namespace

Buffers::~Buffers() {
  while (!buffers_.empty()) forget(buffers_.begin()->first);
}

Status Buffers::create(const v1::CreateBuffer& request, const OnResult<Handle>& done) {
  const std::uint64_t most = owner_.services.settings.limits.buffer_bytes;
  // A buffer for publishing must start its segment, and no kernel writes to it once it is published.
  const std::uint64_t margin = owner_.checked && !request.for_publishing() ? kMarginBytes : 0;
  const std::uint64_t room = most - bytes_ - margin_bytes_;
  if (request.size() > room || 2 * margin > room - request.size())
    return over_limit(margin == 0 ? "buffer bytes for a client" : "buffer and margin bytes for a client",
                      most, "--max-buffer-bytes");
  const auto placement = arena_.place(request.size() + 2 * margin, request.host(), request.for_publishing());
  GANTRY_TRY(placement);
  const Buffer buffer{*placement, request.size(), margin};
  if (placement->segment->descriptor.valid()) {
    add(buffer, true, done);
    return {};
  }
  protocol::ToWorker make;
  *make.mutable_create_segment() = placement->segment->extent;
  owner_.calls.call(std::move(make), [this, buffer, done](Answer answer) {
    auto memory = take_memory(std::move(answer));
    if (!memory.ok()) {
      release_memory(buffer);
      return done(memory.status());
    }
    buffer.placement.segment->descriptor = std::move(memory).value();
    add(buffer, false, done);
  });
  return {};
}

void Buffers::add(const Buffer& buffer, bool zero, const OnResult<Handle>& done) {
  const Handle handle = handles_.take().value();
  protocol::ToWorker request;
  describe_buffer(handle, buffer, *request.mutable_add_buffer());
  request.mutable_add_buffer()->set_zero(zero);
  owner_.calls.call(std::move(request), [this, handle, buffer, done](const Answer& answer) {
    if (!answer.status.ok()) {
      handles_.give_back(handle);
      release_memory(buffer);
      return done(answer.status);
    }
    buffers_.emplace(handle, buffer);
    bytes_ += buffer.size;
    margin_bytes_ += 2 * buffer.margin;
    owner_.services.metrics.supervisor().buffer_bytes.add(buffer.size);
    owner_.gpu.stats->used_bytes.add(buffer.device_bytes());
    done(handle);
  });
}

Result<const Buffers::Buffer*> Buffers::find(Handle handle) const {
  const auto found = buffers_.find(handle);
  if (found == buffers_.end() || found->second.last_batch != kEveryBatch)
    return unknown_handle("buffer", handle);
  return &found->second;
}

Status Buffers::label(const v1::BufferLabel& label, const OnStatus& done) {
  constexpr std::size_t kShownNameBytes = 100;
  if (!label.type().empty() && !parse_scalar_type(label.type()))
    return invalid("unknown type '{}'", printable(shorten(label.type(), kShownNameBytes)));
  const Handle handle(label.buffer());
  Buffer labelled = buffers_.at(handle);
  if (!label.name().empty()) labelled.label.set_name(printable(shorten(label.name(), kShownNameBytes)));
  if (!label.type().empty()) labelled.label.set_type(label.type());
  revise(handle, std::move(labelled), done);
  return {};
}

void Buffers::note_mapped(Handle handle, const OnStatus& done) {
  Buffer mapped = buffers_.at(handle);
  if (mapped.margin == 0 || std::exchange(mapped.mapped, true)) return done({});
  revise(handle, std::move(mapped), done);
}

void Buffers::revise(Handle handle, Buffer revised, const OnStatus& done) {
  protocol::ToWorker request;
  describe_buffer(handle, revised, *request.mutable_add_buffer());
  owner_.calls.call(std::move(request),
                    [this, handle, revised = std::move(revised), done](const Answer& answer) {
                      if (answer.status.ok()) buffers_.at(handle) = revised;
                      done(answer.status);
                    });
}

void Buffers::free(Handle handle, std::uint64_t after, const OnStatus& done) {
  GANTRY_CHECK(find(handle).ok());
  buffers_.at(handle).last_batch =
      handles_.retire(handle, after, [this, handle] { release_memory(forget(handle)); }, done);
}

void Buffers::give_up(Handle handle, std::uint64_t after, const OnResult<Edition>& done) {
  Arena::Segment& segment = *find(handle).value()->placement.segment;
  GANTRY_CHECK(!segment.slab);
  const auto drained = [this, handle, &segment, done] {
    Edition taken{&owner_.gpu, segment.extent, std::exchange(segment.descriptor, {}), forget(handle).size};
    // The addresses can be mapped read-only only once the worker has unmapped them.
    owner_.calls.call(unmap_request(segment.extent),
                      [this, edition = std::move(taken), &segment, done](const Answer& answer) mutable {
                        answer.status.ok() ? arena_.give_up(segment) : arena_.drop(segment);
                        answer.status.ok() ? done(std::move(edition)) : done(answer.status);
                      });
  };
  buffers_.at(handle).last_batch = handles_.retire(handle, after, drained, [](const Status& /*retired*/) {});
}

Buffers::Buffer Buffers::forget(Handle handle) {
  Buffer buffer = std::move(buffers_.extract(handle).mapped());
  bytes_ -= buffer.size;
  margin_bytes_ -= 2 * buffer.margin;
  owner_.services.metrics.supervisor().buffer_bytes.subtract(buffer.size);
  owner_.gpu.stats->used_bytes.subtract(buffer.device_bytes());
  return buffer;
}

void Buffers::release_memory(const Buffer& buffer) {
  if (!arena_.release(buffer.placement, buffer.size_with_margins())) return;
  const Arena::Segment* segment = buffer.placement.segment;
  owner_.calls.call(unmap_request(segment->extent),
                    [this, segment](const Answer& /*answer*/) { arena_.drop(*segment); });
}

void Buffers::describe(protocol::AddClient& message) const {
  for (const auto& [handle, buffer] : buffers_) describe_buffer(handle, buffer, *message.add_buffers());
}

}  // namespace gantry::supervisor

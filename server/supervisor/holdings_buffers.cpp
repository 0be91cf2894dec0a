#include "server/supervisor/holdings.h"

namespace gantry::supervisor {

Status Holdings::create_buffer(const v1::CreateBuffer& request) {
  const Limits& limits = services_.settings.limits;
  if (buffers_.size() >= limits.buffers)
    return over_limit("buffers for a client", limits.buffers, "--max-buffers");
  if (request.size() > limits.buffer_bytes - buffer_bytes_) {
    return over_limit("buffer bytes for a client", limits.buffer_bytes, "--max-buffer-bytes");
  }
  const auto placement = arena_.place(request.size(), request.host());
  GANTRY_TRY(placement);
  const Buffer buffer{*placement, request.size()};
  if (placement->segment->descriptor.valid()) {
    add_buffer(buffer, true);
    return {};
  }
  protocol::ToWorker map;
  *map.mutable_map_segment() = placement->segment->extent;
  call(std::move(map), [this, buffer](Answer answer) {
    if (answer.status.ok() && !answer.descriptors.empty()) {
      buffer.placement.segment->descriptor = std::move(answer.descriptors.front());
      return add_buffer(buffer, false);
    }
    release_memory(buffer);
    respond(answer.status.ok() ? Status(Code::kResourceExhausted, "the daemon has too many open files")
                               : answer.status);
  });
  return {};
}

void Holdings::add_buffer(const Buffer& buffer, bool zero) {
  const Handle handle = new_handle();
  protocol::ToWorker request;
  protocol::Buffer& message = *request.mutable_add_buffer();
  message.set_handle(handle.value());
  message.set_address(buffer.placement.address);
  message.set_size(buffer.size);
  message.set_last_batch(kEveryBatch);
  message.set_zero(zero);
  call(std::move(request), [this, handle, buffer](const Answer& answer) {
    if (!answer.status.ok()) {
      slots_.release(handle.slot(), 1);
      release_memory(buffer);
      return respond(answer.status);
    }
    buffers_.emplace(handle, buffer);
    buffer_bytes_ += buffer.size;
    services_.metrics.supervisor().buffer_bytes.add(buffer.size);
    v1::AttachResponse response;
    response.mutable_buffer()->set_handle(handle.value());
    const Arena::Segment& segment = *buffer.placement.segment;
    const int memory = segment.descriptor.get();
    respond_(std::move(response), std::span(&memory, segment.extent.host() ? 1 : 0));
  });
}

Status Holdings::free_buffer(Handle handle) {
  const auto buffer = find_buffer(handle);
  GANTRY_TRY(buffer);
  retire(handle, (*buffer)->last_batch, [this, handle] {
    const Buffer freed = buffers_.extract(handle).mapped();
    buffer_bytes_ -= freed.size;
    services_.metrics.supervisor().buffer_bytes.subtract(freed.size);
    release_memory(freed);
  });
  return {};
}

void Holdings::release_memory(const Buffer& buffer) {
  if (!arena_.release(buffer.placement, buffer.size)) return;
  const Arena::Segment* segment = buffer.placement.segment;
  protocol::ToWorker request;
  *request.mutable_unmap_segment() = segment->extent;
  call(std::move(request), [this, segment](const Answer& /*answer*/) { arena_.drop(*segment); });
}

Status Holdings::write_buffer(v1::Chunk chunk) {
  auto transfer = locate(Handle(chunk.buffer()), chunk.offset(), chunk.data().size());
  GANTRY_TRY(transfer);
  protocol::ToWorker request;
  *request.mutable_write() = std::move(*transfer);
  request.mutable_write()->set_data(std::move(*chunk.mutable_data()));
  call(std::move(request), [this](const Answer& answer) { respond(answer, {}); });
  return {};
}

Status Holdings::read_buffer(const v1::Range& range) {
  auto transfer = locate(Handle(range.buffer()), range.offset(), range.size());
  GANTRY_TRY(transfer);
  protocol::ToWorker request;
  *request.mutable_read() = std::move(*transfer);
  call(std::move(request), [this, range](Answer answer) {
    v1::AttachResponse response;
    response.mutable_data()->set_buffer(range.buffer());
    response.mutable_data()->set_offset(range.offset());
    response.mutable_data()->set_data(std::move(*answer.message.mutable_data()));
    respond(answer, std::move(response));
  });
  return {};
}

Result<protocol::Transfer> Holdings::locate(Handle handle, std::uint64_t offset, std::uint64_t size) {
  const auto buffer = find_buffer(handle);
  GANTRY_TRY(buffer);
  GANTRY_TRY(check_range(offset, size, (*buffer)->size));
  if (size > wire::kMaxChunkBytes) {
    return error(Code::kResourceExhausted, "{} bytes in one request; move them in chunks of at most {}", size,
                 wire::kMaxChunkBytes);
  }
  protocol::Transfer transfer;
  transfer.set_after(rings_.submitted());
  transfer.set_address((*buffer)->placement.address + offset);
  transfer.set_size(size);
  return transfer;
}

Result<Holdings::Buffer*> Holdings::find_buffer(Handle handle) {
  const auto found = buffers_.find(handle);
  if (found == buffers_.end() || found->second.last_batch != kEveryBatch)
    return unknown_handle("buffer", handle);
  return &found->second;
}

}  // namespace gantry::supervisor

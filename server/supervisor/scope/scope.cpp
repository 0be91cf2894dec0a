#include "server/supervisor/scope/scope.h"

#include "common/report_format.h"
#include "common/ring_layout.h"

namespace gantry::supervisor {

Status Scope::check_buffer_count() const {
  const std::uint64_t most = owner_.services.settings.limits.buffers;
  if (buffers_.count() + subscriptions_.count() + handles_.kept() < most) return {};
  return over_limit("buffers for a client", most, "--max-buffers");
}

Status Scope::create_buffer(const v1::CreateBuffer& request, const OnResult<Handle>& done) {
  GANTRY_TRY(check_buffer_count());
  return buffers_.create(request, done);
}

Status Scope::open_published(const v1::OpenPublished& request, Handle kept,
                             const OnResult<v1::Publication>& done) {
  if (subscriptions_.count() >= wire::kMaxGenerations)
    return error(Code::kResourceExhausted, "a client can have {} published buffers open",
                 wire::kMaxGenerations);
  if (kept == Handle()) GANTRY_TRY(check_buffer_count());
  return subscriptions_.open(request, kept, done);
}

Result<const Buffers::Buffer*> Scope::find_writable(Handle handle) const {
  return subscriptions_.find(handle) ? read_only_buffer() : buffers_.find(handle);
}

Status Scope::free_buffer(Handle handle, std::uint64_t after, const OnStatus& done) {
  const bool published = subscriptions_.find(handle) != nullptr;
  if (!published) GANTRY_TRY(buffers_.find(handle));
  published ? subscriptions_.close(handle, after, done) : buffers_.free(handle, after, done);
  return {};
}

Status Scope::label_buffer(const v1::BufferLabel& label, const OnStatus& done) {
  GANTRY_TRY(find_writable(Handle(label.buffer())));
  return buffers_.label(label, done);
}

Status Scope::write(v1::Chunk chunk, std::uint64_t after, const OnStatus& done) {
  const Handle handle(chunk.buffer());
  GANTRY_TRY(find_writable(handle));
  protocol::ToWorker request;
  GANTRY_TRY(locate(handle, chunk.offset(), chunk.data().size(), after, *request.mutable_write()));
  request.mutable_write()->set_data(std::move(*chunk.mutable_data()));
  owner_.calls.call(std::move(request), [done](const Answer& answer) { done(answer.status); });
  return {};
}

Status Scope::read(const v1::Range& range, std::uint64_t after, const OnResult<v1::Chunk>& done) {
  const Handle handle(range.buffer());
  protocol::ToWorker request;
  GANTRY_TRY(locate(handle, range.offset(), range.size(), after, *request.mutable_read()));
  const SharedEdition edition = subscriptions_.find(handle);
  if (edition) subscriptions_.hold(edition);
  owner_.calls.call(std::move(request), [this, range, edition, done](Answer answer) {
    if (edition) subscriptions_.let_go(edition);
    v1::Chunk chunk;
    chunk.set_buffer(range.buffer());
    chunk.set_offset(range.offset());
    chunk.set_data(std::move(*answer.message.mutable_data()));
    answer.status.ok() ? done(std::move(chunk)) : done(answer.status);
  });
  return {};
}

Status Scope::locate(Handle handle, std::uint64_t offset, std::uint64_t size, std::uint64_t after,
                     protocol::Transfer& transfer) const {
  const SharedEdition edition = subscriptions_.find(handle);
  const auto buffer = buffers_.find(handle);
  if (!edition) GANTRY_TRY(buffer);
  GANTRY_TRY(check_range(offset, size, edition ? edition->size : (*buffer)->size));
  if (size > wire::kMaxChunkBytes) {
    return error(Code::kResourceExhausted, "{} bytes in one request; move them in chunks of at most {}", size,
                 wire::kMaxChunkBytes);
  }
  transfer.set_after(after);
  transfer.set_address((edition ? edition->extent.address() : (*buffer)->address()) + offset);
  transfer.set_size(size);
  return {};
}

Result<const Buffers::Buffer*> Scope::find_publishable(Handle handle) const {
  auto buffer = find_writable(handle);
  GANTRY_TRY(buffer);
  const Arena::Segment& segment = *(*buffer)->placement.segment;
  if (segment.slab || segment.extent.host() || (*buffer)->margin != 0)
    return invalid("the buffer was not created for publishing");
  return buffer;
}

Status Scope::give_up_weights(Handle handle, std::uint64_t size, std::uint64_t after,
                              const OnResult<Edition>& done) {
  const auto buffer = find_publishable(handle);
  GANTRY_TRY(buffer);
  if ((*buffer)->size != size)
    return invalid("the model has {} bytes of weights, and the buffer has {}", size, (*buffer)->size);
  buffers_.give_up(handle, after, done);
  return {};
}

Status Scope::publish(const v1::Publish& request, std::uint64_t after,
                      const OnResult<v1::Publication>& done) {
  Publications& publications = owner_.services.publications;
  const auto identity = owner_.identity.acting_for(request.identity());
  GANTRY_TRY(identity);
  const Handle handle(request.buffer());
  // A client sends no buffer to learn, before it fills one, whether anything else would be refused.
  if (handle == Handle()) GANTRY_TRY(publications.check(*identity, request, std::nullopt));
  const auto buffer = find_publishable(handle);
  GANTRY_TRY(buffer);
  GANTRY_TRY(publications.check(*identity, request, (*buffer)->size));
  buffers_.give_up(
      handle, after, [this, &publications, identity = *identity, request, done](Result<Edition> edition) {
        if (!edition.ok()) return done(edition.status());
        publications.publish(identity, request, std::move(*edition),
                             [done, alive = std::weak_ptr(alive_)](Result<v1::Publication> published) {
                               if (!alive.expired()) done(std::move(published));
                             });
      });
  return {};
}

void Scope::for_each_segment(
    const std::function<void(const protocol::Segment&, const SharedDescriptor&)>& visit) const {
  for (const auto& [address, segment] : buffers_.arena().segments())
    visit(segment.extent, segment.descriptor);
  for (const auto& [edition, holds] : subscriptions_.editions()) visit(edition->extent, edition->descriptor);
}

void Scope::describe(protocol::AddClient& message) const {
  kernels_.describe(message);
  buffers_.describe(message);
  subscriptions_.describe(message);
}

}  // namespace gantry::supervisor

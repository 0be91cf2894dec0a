#include "client/src/session.h"

#include "common/batch_writer.h"
#include "common/messages.h"
#include "common/text.h"
#include "common/bytes.h"

namespace gantry::detail {

Result<v1::AttachResponse> Session::greet(const ConnectOptions& options, Descriptors* descriptors) {
  v1::AttachRequest request;
  v1::Hello& hello = *request.mutable_hello();
  hello.set_fallback(options.on_miss == OnMiss::kFallback);
  hello.set_ring_version(wire::kRingVersion);
  hello.set_own_domain(options.own_domain);
  hello.set_high_priority(options.high_priority);
  hello.set_batch_time_limit_ms(std::max<std::int64_t>(options.batch_time_limit.count(), 0));
  auto response = call(std::move(request), descriptors);
  GANTRY_TRY(response);
  const v1::Device& device = response->welcome().device();
  device_ = {device.kind(), device.name(), device.target(), device.pdl()};
  return response;
}

Result<v1::AttachResponse> Session::call(v1::AttachRequest request, Descriptors* descriptors) {
  GANTRY_TRY(connection_);
  if (const std::size_t size = request.ByteSizeLong(); size > wire::kMaxRequestBytes) {
    return error(Code::kResourceExhausted, "the request takes {} bytes, over the limit of {}", size,
                 wire::kMaxRequestBytes);
  }
  auto response = exchange(std::move(request), descriptors);
  lose(response.status());
  GANTRY_TRY(response);
  GANTRY_TRY(error_in(*response));
  if (response->has_cache_change()) last_epoch_ = response->cache_change().epoch();
  return response;
}

// Both go from the last chunk to the first, so that a range that does not fit fails before anything changes.
Status Session::write(std::uint64_t buffer, std::uint64_t offset, std::span<const std::byte> bytes) {
  do {
    const auto chunk = bytes.last(std::min(bytes.size(), wire::kMaxChunkBytes));
    bytes = bytes.first(bytes.size() - chunk.size());
    v1::AttachRequest request;
    request.mutable_write_buffer()->set_buffer(buffer);
    request.mutable_write_buffer()->set_offset(offset + bytes.size());
    request.mutable_write_buffer()->set_data(std::string(text_of(chunk)));
    GANTRY_TRY(call(std::move(request)));
  } while (!bytes.empty());
  return {};
}

Status Session::read(std::uint64_t buffer, std::uint64_t offset, std::span<std::byte> bytes) {
  do {
    const auto chunk = bytes.last(std::min(bytes.size(), wire::kMaxChunkBytes));
    bytes = bytes.first(bytes.size() - chunk.size());
    v1::AttachRequest request;
    request.mutable_read_buffer()->set_buffer(buffer);
    request.mutable_read_buffer()->set_offset(offset + bytes.size());
    request.mutable_read_buffer()->set_size(chunk.size());
    const auto response = call(std::move(request));
    GANTRY_TRY(response);
    if (response->data().data().size() != chunk.size())
      return error(Code::kInternal, "the daemon sent a short chunk");
    copy_span(bytes_of(response->data().data()), chunk.data());
  } while (!bytes.empty());
  return {};
}

Result<std::uint64_t> Session::submit(std::span<const std::byte> items, std::uint32_t flags,
                                      TimePoint deadline) {
  GANTRY_TRY(connection_);
  GANTRY_TRY(wire::check_batch_size(items.size()));
  GANTRY_TRY(send(items, flags, deadline));
  abandoned_.reset(++submitted_ % wire::kSlots);
  return submitted_;
}

std::optional<Outcome> Session::await(std::uint64_t number, TimePoint deadline) {
  if (done_ < number && connection_.ok()) advance(number, deadline);
  if (done_ < number) return connection_.ok() ? std::nullopt : std::optional(Outcome{connection_});
  auto kept = outcomes_.extract(number);
  if (!kept) return Outcome{};
  if (const Code code = kept.mapped().status.code();
      code == Code::kAborted || code == Code::kDeadlineExceeded)
    seen_abort_ = std::max(seen_abort_, number);
  return std::move(kept.mapped());
}

void Session::abandon(std::uint64_t number) {
  outcomes_.erase(number);
  if (number > done_) abandoned_.set(number % wire::kSlots);
}

Status Session::drain() {
  if (connection_.ok()) advance(submitted_, TimePoint::max());
  return connection_;
}

void Session::record(std::uint64_t number, Outcome outcome) {
  if (!abandoned_.test(number % wire::kSlots)) outcomes_[number] = std::move(outcome);
}

Result<Mapping> Session::add_host_buffer(std::uint64_t handle, std::uint64_t size,
                                         const Descriptors& descriptors) {
  auto mapping = map_host_buffer(handle, size, descriptors);
  if (mapping.ok()) host_buffers_[handle] = mapping->bytes();
  return mapping;
}

std::optional<std::span<std::byte>> Session::host_buffer(std::uint64_t handle) const {
  const auto found = host_buffers_.find(handle);
  return found == host_buffers_.end() ? std::nullopt : std::optional(found->second);
}

void Session::lose(const Status& reason) {
  if (connection_.ok()) connection_ = reason;
}

void Session::close() {
  if (connection_.ok()) advance(submitted_, TimePoint::min());
  connection_ = Status(Code::kCancelled, "the client has been destroyed");
  disconnect();
}

}  // namespace gantry::detail

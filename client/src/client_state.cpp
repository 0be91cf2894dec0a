#include "client/src/client_state.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <cerrno>

#include "client/src/kernel_message.h"
#include "common/batch_writer.h"
#include "common/bytes.h"
#include "common/check.h"
#include "common/handle.h"
#include "common/messages.h"
#include "common/text.h"

namespace gantry::detail {

// Lasts for one call of a public method, and checks that no other thread is in such a call. The calls of one
// thread may nest. In a build without checks it does nothing.
class ClientState::Turn {
 public:
#ifdef GANTRY_CHECKS
  // The order is relaxed, so that the check hides no race from a sanitizer.
  explicit Turn(const ClientState& client)
      : caller_(client.caller_),
        before_(caller_.exchange(std::this_thread::get_id(), std::memory_order_relaxed)) {
    const bool one_thread_at_a_time_uses_a_client =
        before_ == std::thread::id() || before_ == std::this_thread::get_id();
    GANTRY_CHECK(one_thread_at_a_time_uses_a_client);
  }
  ~Turn() { caller_.store(before_, std::memory_order_relaxed); }

 private:
  std::atomic<std::thread::id>& caller_;
  std::thread::id before_;
#else
  explicit Turn(const ClientState& /*client*/) {}
#endif
};

Status ClientState::connect() {
  connection_ = {};
  if (const Status status = link(); !status.ok()) {
    connection_ = Status(Code::kUnavailable, status.message());
    disconnect();
    return status;
  }
  linked_ = true;
  watch_transport();
  return {};
}

Result<v1::AttachResponse> ClientState::greet(Descriptors* descriptors) {
  v1::AttachRequest request;
  v1::Hello& hello = *request.mutable_hello();
  hello.set_fallback(options_.on_miss == OnMiss::kFallback);
  hello.set_ring_version(wire::kRingVersion);
  hello.set_own_domain(options_.own_domain);
  hello.set_check(options_.check);
  hello.set_allow_nan(options_.allow_nan);
  hello.set_high_priority(options_.high_priority);
  hello.set_batch_time_limit_ms(std::max<std::int64_t>(options_.batch_time_limit.count(), 0));
  if (options_.gpu) hello.set_gpu(*options_.gpu);
  hello.set_program(is_utf8(program_invocation_short_name) ? program_invocation_short_name : "");
  hello.set_pid(getpid());
  for (const std::uint64_t handle : inventory_.restorable()) hello.add_kept_handles(handle);
  auto response = call_once(request, descriptors);
  GANTRY_TRY(response);
  const v1::Device& device = response->welcome().device();
  if (device.index() != options_.gpu.value_or(device.index()))
    return error(Code::kFailedPrecondition, "this daemon is too old to offer GPU {}; upgrade it",
                 *options_.gpu);
  device_ = {device.kind(), device.name(),  device.target(),
             device.pdl(),  device.index(), device.max_shared_bytes()};
  device_uuid_ = device.uuid();
  daemon_examines_ = response->welcome().examines();
  if (options_.check) GANTRY_TRY(check_examines("check a client"));
  return response;
}

Status ClientState::check_examines(std::string_view feature) const {
  if (daemon_examines_) return {};
  return error(Code::kFailedPrecondition, "this daemon is too old to {}; upgrade it", feature);
}

Status ClientState::ensure_connected() {
  if (connection_.code() != Code::kUnavailable || !options_.reconnect) return connection_;
  if (std::exchange(linked_, false)) write_off_connection();
  GANTRY_TRY(connect());
  ++reconnections_;
  // A kernel that this daemon refuses is tried again, and reported, when it is used.
  for (const std::uint64_t handle : inventory_.restorable()) {
    if (inventory_.restorer(handle)->has_define_kernel()) static_cast<void>(restore(handle));
  }
  return connection_;
}

void ClientState::write_off_connection() {
  advance(submitted_, TimePoint::min());
  while (done_ < submitted_) record(++done_, {connection_});
  earlier_batches_ += submitted_;
  submitted_ = done_ = seen_abort_ = 0;
  abandoned_.reset();
  inventory_.lose_all();
  if (events_.valid()) epoll_ctl(events_.get(), EPOLL_CTL_DEL, transport_descriptor(), nullptr);
  disconnect();
}

Status ClientState::restore(std::uint64_t handle) {
  if (!inventory_.is_lost(handle)) return {};
  const std::optional<v1::AttachRequest> request = inventory_.restorer(handle);
  if (!request)
    return {Code::kDataLoss, "a buffer was lost with the connection to the daemon; create it again"};
  const auto response = call_once(*request, nullptr);
  if (response.ok()) inventory_.note(*request, *response);
  if (response.ok() || !connection_.ok()) return response.status();
  if (request->has_define_kernel()) return within("the new daemon refuses a kernel", response.status());
  return error(Code::kDataLoss, "a published buffer was lost with the daemon, and {}",
               response.status().message());
}

Status ClientState::ensure_usable(std::uint64_t handle) {
  if (inherited()) return belongs_to_parent();
  const Turn turn(*this);
  if (connection_.ok()) look_for_loss();
  GANTRY_TRY(ensure_connected());
  return restore(handle);
}

// The program's event loop keeps this one descriptor, whatever happens to the transport's.
int ClientState::descriptor() {
  if (inherited()) return -1;
  const Turn turn(*this);
  if (!events_.valid()) {
    events_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    watch_transport();
  }
  return events_.get();
}

void ClientState::watch_transport() {
  epoll_event event{.events = EPOLLIN, .data = {}};
  if (linked_ && events_.valid()) epoll_ctl(events_.get(), EPOLL_CTL_ADD, transport_descriptor(), &event);
}

Result<v1::AttachResponse> ClientState::call(v1::AttachRequest request, Descriptors* descriptors,
                                             std::uint64_t about) {
  if (inherited()) return belongs_to_parent();
  const Turn turn(*this);
  const auto attempt = [&]() -> Result<v1::AttachResponse> {
    GANTRY_TRY(ensure_usable(about));
    return call_once(request, descriptors);
  };
  // The daemon can go after ensure_usable() has looked. The second attempt then connects again.
  const bool was_connected = connection_.ok();
  auto response = attempt();
  if (was_connected && !connection_.ok()) response = attempt();
  if (response.ok()) inventory_.note(std::move(request), *response);
  return response;
}

Result<v1::AttachResponse> ClientState::call_once(const v1::AttachRequest& request,
                                                  Descriptors* descriptors) {
  GANTRY_TRY(connection_);
  if (const std::size_t size = request.ByteSizeLong(); size > wire::kMaxRequestBytes) {
    return error(Code::kResourceExhausted, "the request takes {} bytes, over the limit of {}", size,
                 wire::kMaxRequestBytes);
  }
  auto response = exchange(request, descriptors);
  lose(response.status());
  GANTRY_TRY(response);
  GANTRY_TRY(error_in(*response));
  if (response->has_cache_change()) last_epoch_ = response->cache_change().epoch();
  return response;
}

// If this fails, nothing is left behind: the connection is gone, and with it all that it owned.
void ClientState::release(std::uint64_t handle, const v1::AttachRequest& request) {
  if (inherited()) return;
  const Turn turn(*this);
  if (inventory_.remove(handle)) static_cast<void>(call_once(request, nullptr));
}

Status ClientState::label(std::uint64_t buffer, std::string_view name, std::optional<ScalarType> type) {
  if (inherited()) return belongs_to_parent();
  const Turn turn(*this);
  if (!inventory_.size_of(buffer) || inventory_.restorer(buffer))
    return unknown_handle("buffer", Handle(buffer));
  if (!is_utf8(std::string(name))) return invalid("a buffer's name must be UTF-8");
  if (options_.check) {
    v1::AttachRequest request;
    request.mutable_label_buffer()->set_buffer(buffer);
    request.mutable_label_buffer()->set_name(std::string(name));
    if (type) request.mutable_label_buffer()->set_type(std::string(to_string(*type)));
    GANTRY_TRY(call(std::move(request), nullptr, buffer));
  }
  const BufferLabel& before = inventory_.label(buffer);
  inventory_.set_label(buffer, {name.empty() ? before.name : std::string(name), type ? type : before.type});
  return {};
}

// write() and read() go from the last chunk to the first, so that a range that does not fit fails before
// anything changes.
Status ClientState::write(std::uint64_t buffer, std::uint64_t offset, std::span<const std::byte> bytes) {
  do {
    const auto chunk = bytes.last(std::min(bytes.size(), wire::kMaxChunkBytes));
    bytes = bytes.first(bytes.size() - chunk.size());
    v1::AttachRequest request;
    request.mutable_write_buffer()->set_buffer(buffer);
    request.mutable_write_buffer()->set_offset(offset + bytes.size());
    request.mutable_write_buffer()->set_data(std::string(text_of(chunk)));
    GANTRY_TRY(call(std::move(request), nullptr, buffer));
  } while (!bytes.empty());
  return {};
}

Status ClientState::read(std::uint64_t buffer, std::uint64_t offset, std::span<std::byte> bytes) {
  do {
    const auto chunk = bytes.last(std::min(bytes.size(), wire::kMaxChunkBytes));
    bytes = bytes.first(bytes.size() - chunk.size());
    v1::AttachRequest request;
    request.mutable_read_buffer()->set_buffer(buffer);
    request.mutable_read_buffer()->set_offset(offset + bytes.size());
    request.mutable_read_buffer()->set_size(chunk.size());
    const auto response = call(std::move(request), nullptr, buffer);
    GANTRY_TRY(response);
    if (response->data().data().size() != chunk.size())
      return error(Code::kInternal, "the daemon sent a short chunk");
    copy_span(bytes_of(response->data().data()), chunk.data());
  } while (!bytes.empty());
  return {};
}

Status ClientState::ready_to_submit() {
  if (inherited()) [[unlikely]]
    return belongs_to_parent();
  const Turn turn(*this);
  // No daemon restarts within this time, so a client that submits more often need not look for a loss.
  constexpr Duration kLongPause = std::chrono::milliseconds(5);
  if (const TimePoint now = Clock::now(); now - std::exchange(last_submit_, now) > kLongPause &&
                                          connection_.ok() &&
                                          std::chrono::abs(now - daemon_seen()) > kLongPause)
    look_for_loss();
  return connection_.ok() ? Status() : ensure_connected();
}

Result<std::uint64_t> ClientState::submit(std::span<const std::byte> items, std::uint32_t flags,
                                          TimePoint deadline) {
  GANTRY_TRY(ready_to_submit());
  const Turn turn(*this);
  GANTRY_TRY(wire::check_batch_size(items.size()));
  if (inventory_.any_lost()) [[unlikely]] {
    for (const std::uint64_t handle : inventory_.lost_in(items)) GANTRY_TRY(restore(handle));
  }
  if ((flags & wire::kProfile) != 0) [[unlikely]]
    GANTRY_TRY(check_examines("profile a batch"));
  GANTRY_TRY(send(items, flags, deadline));
  reported_.set((submitted_ + 1) % wire::kSlots, (flags & wire::kReport) != 0);
  return count_sent(false);
}

Result<std::uint64_t> ClientState::submit_call(const wire::CallRequest& request,
                                               std::span<const OutputPlace> outputs) {
  const Turn turn(*this);
  GANTRY_TRY(connection_);
  GANTRY_TRY(send_call(request));
  const std::uint64_t ticket = count_sent(true);
  output_places_.resize(wire::kSlots);
  output_places_[submitted_ % wire::kSlots].assign(outputs.begin(), outputs.end());
  return ticket;
}

std::uint64_t ClientState::count_sent(bool call) {
  const std::size_t slot = ++submitted_ % wire::kSlots;
  abandoned_.reset(slot);
  calls_.set(slot, call);
  return earlier_batches_ + submitted_;
}

std::optional<Outcome> ClientState::await(std::uint64_t ticket, TimePoint deadline) {
  if (inherited()) [[unlikely]]
    return Outcome{belongs_to_parent()};
  const Turn turn(*this);
  const std::uint64_t number = number_of(ticket);
  if (done_ < number && connection_.ok()) advance(number, deadline);
  if (done_ < number) {
    if (connection_.ok()) return std::nullopt;
    // An answer may still be found when the connection is written off, and its outputs may be gone by then.
    abandon(ticket);
    return Outcome{connection_};
  }
  std::optional outcome(Outcome{});
  if (auto kept = outcomes_.extract(ticket)) {
    outcome = std::move(kept.mapped());
    spare_outcome_ = std::move(kept);
  }
  if (!findings_.empty()) [[unlikely]]
    findings_.hand_over(ticket, outcome->report);
  if (const Code code = outcome->status.code();
      !outcome->of_call && (code == Code::kAborted || code == Code::kDeadlineExceeded))
    seen_abort_ = std::max(seen_abort_, number);
  return outcome;
}

void ClientState::abandon(std::uint64_t ticket) {
  if (inherited()) return;
  const Turn turn(*this);
  if (const auto unread = outcomes_.extract(ticket); unread && options_.check)
    findings_.show_unread(unread.mapped().status);
  findings_.drop(ticket);
  if (const std::uint64_t number = number_of(ticket); number > done_) abandoned_.set(number % wire::kSlots);
}

Status ClientState::drain() {
  drain_by(TimePoint::max());
  return inherited() ? belongs_to_parent() : connection_;
}

bool ClientState::drain_by(TimePoint deadline) {
  if (inherited()) return true;
  const Turn turn(*this);
  if (connection_.ok()) advance(submitted_, deadline);
  return done_ >= submitted_ || !connection_.ok();
}

void ClientState::record(std::uint64_t number, Outcome outcome) {
  outcome.of_call = is_call(number);
  if (outcome.of_call && outcome.status.code() == Code::kNotFound) ++models_missed_;
  const bool abandoned = abandoned_.test(number % wire::kSlots);
  if (options_.check) [[unlikely]] {
    findings_.show_arrived(outcome.status);
    if (abandoned) findings_.show_unread(outcome.status);
  }
  if (abandoned) return;
  const std::uint64_t ticket = earlier_batches_ + number;
  if (spare_outcome_) {
    spare_outcome_.key() = ticket;
    spare_outcome_ = outcomes_.insert(std::move(spare_outcome_)).node;
  }
  outcomes_[ticket] = std::move(outcome);
}

void ClientState::record_findings(std::uint64_t number, const v1::Findings& found) {
  const std::size_t slot = number % wire::kSlots;
  findings_.show(found, reported_.test(slot) && !abandoned_.test(slot));
  if (!abandoned_.test(slot)) findings_.keep(earlier_batches_ + number, found);
}

void ClientState::deliver(std::uint64_t number, const wire::CallAnswer& answer) {
  const std::size_t slot = number % wire::kSlots;
  const auto earlier = outcomes_.find(earlier_batches_ + number);
  if (abandoned_.test(slot) || (earlier != outcomes_.end() && !earlier->second.status.ok())) return;
  for (const auto& [offset, memory] : output_places_[slot]) {
    if (offset + memory.size() > answer.outputs.size())
      return record(number, {error(Code::kInternal, "the daemon sent a short answer")});
    copy_span(answer.outputs.subspan(offset, memory.size()), memory.data());
  }
  record(number, {.generation = answer.generation});
}

Result<Mapping> ClientState::add_host_buffer(const v1::BufferHandle& buffer, std::uint64_t size,
                                             const Descriptors& descriptors) {
  auto mapping = map_host_buffer(buffer, size, descriptors);
  if (mapping.ok()) host_buffers_[buffer.handle()] = mapping->bytes();
  return mapping;
}

std::optional<std::span<std::byte>> ClientState::host_buffer(std::uint64_t handle) const {
  if (inherited()) return std::nullopt;
  const Turn turn(*this);
  const auto found = host_buffers_.find(handle);
  return found == host_buffers_.end() ? std::nullopt : std::optional(found->second);
}

void ClientState::lose(const Status& reason) {
  if (connection_.ok()) connection_ = reason;
}

void ClientState::close() {
  if (inherited()) return;
  const Turn turn(*this);
  if (connection_.ok()) advance(submitted_, TimePoint::min());
  connection_ = Status(Code::kCancelled, "the client has been destroyed");
  disconnect();
}

}  // namespace gantry::detail

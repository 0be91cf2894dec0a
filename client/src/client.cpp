#include "gantry/client.h"

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/connecting.h"
#include "client/src/daemon_search.h"
#include "client/src/internals.h"
#include "client/src/kernel_message.h"
#include "common/bytes.h"
#include "common/handle.h"
#include "common/messages.h"
#include "common/text.h"

namespace gantry {
namespace {

using detail::Access;

std::uint64_t handle_of(const Kernel& kernel) {
  const auto& state = Access::state(kernel);
  return state ? state->handle : 0;
}

// Refuses a batch that would give a kernel a stale address. One that runs nothing stores no addresses.
[[gnu::noinline]] Status follow_addresses(detail::ClientState& client, std::span<const std::byte> items,
                                          std::uint32_t flags) {
  if ((flags & wire::kSpecialize) != 0 || client.inherited()) return {};
  const auto lifetime_of = [&client](std::uint64_t handle) -> detail::AddressTables::Lifetime {
    if (!client.inventory().size_of(handle)) return {.freed = true};
    // Publishing again moves a buffer, and over gRPC only a batch that names a host buffer carries its bytes.
    if (client.inventory().restorer(handle)) return {.brief_as = "a published buffer"};
    return {.brief_as = client.host_buffer(handle) ? "a host buffer" : ""};
  };
  if ((flags & wire::kPrepare) != 0)
    return detail::AddressTables(client.address_tables()).follow(items, lifetime_of);
  return client.address_tables().follow(items, lifetime_of);
}

Status send_reload(detail::ClientState& client, const Kernel& kernel, v1::ReloadKernel reload) {
  v1::AttachRequest request;
  reload.set_handle(handle_of(kernel));
  *request.mutable_reload_kernel() = std::move(reload);
  return client.call(std::move(request), nullptr, handle_of(kernel)).status();
}

Ticket submit_with(const std::shared_ptr<detail::ClientState>& client, const Batch& batch,
                   std::uint32_t flags, TimePoint deadline = TimePoint::max()) {
  const auto& state = Access::state(batch);
  if (state && !state->mistake.ok()) return Access::ticket(client, state->mistake);
  if (state && (state->fills_addresses || !client->address_tables().empty())) [[unlikely]] {
    if (const Status status = follow_addresses(*client, state->writer.bytes(), flags); !status.ok())
      return Access::ticket(client, status);
  }
  return Access::ticket(
      client, client->submit(state ? state->writer.bytes() : std::span<const std::byte>(), flags, deadline));
}

Status check_fit(BufferView view, std::size_t bytes) {
  if (bytes <= view.size && view.offset <= UINT64_MAX - bytes) return {};
  return error(Code::kOutOfRange, "{} bytes do not fit a view of {} at offset {}", bytes, view.size,
               view.offset);
}

// The part of a host buffer that a read or write covers, once earlier batches are done with it.
Result<std::span<std::byte>> host_part(detail::ClientState& client, std::span<std::byte> buffer,
                                       std::uint64_t offset, std::size_t bytes) {
  GANTRY_TRY(check_range(offset, bytes, buffer.size()));
  GANTRY_TRY(client.drain());
  return buffer.subspan(offset, bytes);
}

// Gives the value of $GANTRY_CHECK, or an empty text if that is unset or 0.
std::string_view check_variable() {
  const char* given = std::getenv("GANTRY_CHECK");
  const std::string_view value = given != nullptr ? given : "";
  return value == "0" ? "" : value;
}

// Applies $GANTRY_CHECK to the options, and gives whether it asks for checking.
Result<bool> follow_check_variable(ConnectOptions& options) {
  const std::string_view value = check_variable();
  if (value.empty()) return false;
  if (value != "1" && value != "allow-nan")
    return invalid("GANTRY_CHECK is '{}', and must be 0, 1 or allow-nan", printable(value));
  options.check = true;
  options.allow_nan |= value == "allow-nan";
  return true;
}

}  // namespace

Result<Client> connect(const ConnectOptions& options) {
  if (options.transport == Transport::kSharedMemory && !options.address.empty()) {
    return invalid("shared memory needs a runtime directory, not the address {}", options.address);
  }
  // Settled once, so that a client never reconnects to another daemon than its first.
  ConnectOptions settled = options;
  const auto checked_by_variable = follow_check_variable(settled);
  GANTRY_TRY(checked_by_variable);
  if (options.address.empty()) {
    const auto folder = detail::search_for_daemon(options.runtime_dir);
    GANTRY_TRY(folder);
    settled.runtime_dir = folder->path();
  }
  auto client = detail::connect_settled(settled);
  if (client.ok() && *checked_by_variable && !options.check) Access::state(*client)->findings().always_show();
  return client;
}

bool detail::environment_asks_for_checking() { return !check_variable().empty(); }

Result<Client> detail::connect_settled(const ConnectOptions& options) {
  const bool grpc = options.transport == Transport::kGrpc || !options.address.empty();
  std::shared_ptr<ClientState> client(
      (grpc ? make_grpc_client_state(options) : make_shm_client_state(options)).release(),
      [](ClientState* ended) {
        if (!ended->inherited()) delete ended;
      });
  GANTRY_TRY(client->connect());
  return Access::client(std::move(client));
}

Client::Client(std::shared_ptr<detail::ClientState> state) : state_(std::move(state)) {}
Client::Client(Client&& other) noexcept = default;

Client& Client::operator=(Client other) noexcept {
  std::swap(state_, other.state_);
  return *this;
}

Client::~Client() {
  if (state_) state_->close();
}

const DeviceInfo& Client::device() const { return state_->device(); }

int Client::descriptor() { return state_->descriptor(); }

std::uint64_t Client::reconnections() const { return state_->reconnections(); }

Result<Kernel> Client::kernel(const KernelSpec& spec) {
  auto described = detail::describe(spec);
  GANTRY_TRY(described);
  return detail::define_kernel(*this, std::move(*described));
}

Status Client::reload(const Kernel& kernel, std::string_view code) {
  const auto& state = Access::state(kernel);
  auto reload = detail::describe_reload(std::string(code), state ? state->search : detail::HeaderSearch());
  GANTRY_TRY(reload);
  return send_reload(*state_, kernel, std::move(*reload));
}

Status Client::reload_source(const Kernel& kernel, const std::string& path) {
  if (path.empty()) return invalid("the path of the source is empty");
  const auto& state = Access::state(kernel);
  detail::HeaderSearch search;
  // Files now win over the headers that the kernel's spec gave.
  if (state) search = {.include_dirs = state->search.include_dirs, .macros = state->search.macros};
  auto source = detail::read_source(path, search);
  GANTRY_TRY(source);
  v1::ReloadKernel reload;
  GANTRY_TRY(detail::describe(std::move(*source), reload));
  GANTRY_TRY(send_reload(*state_, kernel, std::move(reload)));
  if (state) state->search = std::move(search);
  return {};
}

Result<std::size_t> Client::evict(const Kernel& kernel) {
  v1::AttachRequest request;
  request.mutable_evict_kernel()->set_handle(handle_of(kernel));
  const auto response = state_->call(std::move(request), nullptr, handle_of(kernel));
  GANTRY_TRY(response);
  return response->cache_change().evicted();
}

Status Client::create_buffer(UntypedBuffer& buffer, std::uint64_t size, bool host,
                             std::optional<ScalarType> element) {
  v1::AttachRequest request;
  request.mutable_create_buffer()->set_size(size);
  request.mutable_create_buffer()->set_host(host);
  Descriptors descriptors;
  const auto response = state_->call(std::move(request), &descriptors);
  GANTRY_TRY(response);
  auto& state = Access::state(buffer) = std::make_unique<detail::BufferState>();
  state->client = state_;
  state->view = {response->buffer().handle(), 0, size, element};
  if (element) GANTRY_TRY(label(buffer, "", element));
  if (!host) return {};
  return move_into(state->host, state_->add_host_buffer(response->buffer(), size, descriptors));
}

Status Client::label(const UntypedBuffer& buffer, std::string_view name, std::optional<ScalarType> type) {
  return state_->label(BufferView(buffer).handle, name, type);
}

Status Client::write_bytes(BufferView to, std::span<const std::byte> bytes) {
  GANTRY_TRY(check_fit(to, bytes.size()));
  const auto host = state_->host_buffer(to.handle);
  state_->address_tables().overwrite({to.handle, to.offset}, bytes.size());
  if (!host) return state_->write(to.handle, to.offset, bytes);
  GANTRY_TRY(state_->ensure_usable(to.handle));
  const auto part = host_part(*state_, *host, to.offset, bytes.size());
  if (part.ok()) copy_span(bytes, part->data());
  return part.status();
}

Status Client::read_bytes(BufferView from, std::span<std::byte> bytes) {
  GANTRY_TRY(check_fit(from, bytes.size()));
  const auto host = state_->host_buffer(from.handle);
  if (!host) return state_->read(from.handle, from.offset, bytes);
  GANTRY_TRY(state_->ensure_usable(from.handle));
  const auto part = host_part(*state_, *host, from.offset, bytes.size());
  if (part.ok()) copy_span(*part, bytes.data());
  return part.status();
}

Ticket Client::submit(const Batch& batch, const SubmitOptions& options) {
  return submit_with(state_, batch,
                     (options.report ? wire::kReport : 0U) |
                         (options.safe_to_retry ? wire::kSafeToRetry : 0U) |
                         (options.profile ? wire::kProfile : 0U),
                     options.deadline);
}

Ticket Client::specialize(const Batch& batch) {
  return submit_with(state_, batch, wire::kReport | wire::kSpecialize);
}

Ticket Client::prepare(const Batch& batch) {
  return submit_with(state_, batch, wire::kReport | wire::kPrepare);
}

Result<Kernel> detail::define_kernel(Client& client, DescribedKernel described) {
  v1::KernelDefinition& definition = described.definition;
  // A daemon that does not give its shared memory is from before no_replay, and would ignore it.
  if (definition.no_replay() && client.device().max_shared_bytes == 0)
    return error(Code::kFailedPrecondition, "this daemon is too old for no_replay; upgrade it");
  std::string name = definition.name().empty() ? definition.entry() : definition.name();
  auto signature = signature_of(definition);
  v1::AttachRequest request;
  *request.mutable_define_kernel() = std::move(definition);
  const auto response = Access::state(client)->call(std::move(request));
  GANTRY_TRY(response);
  auto state = std::make_unique<KernelState>();
  state->client = Access::state(client);
  state->handle = response->kernel().handle();
  state->name = std::move(name);
  state->search = std::move(described.search);
  GANTRY_TRY(signature);
  state->declare(std::move(signature).value());
  Kernel kernel;
  Access::state(kernel) = std::move(state);
  return kernel;
}

Status detail::check_addresses(ClientState& client, std::span<const std::byte> items) {
  return follow_addresses(client, items, wire::kPrepare);
}

bool detail::wait_until_idle(Client& client, std::chrono::nanoseconds timeout) {
  return Access::state(client)->drain_by(Clock::now() + timeout);
}

Status detail::check_usable(const Client& client, BufferView buffer) {
  return Access::state(client)->ensure_usable(buffer.handle);
}

Result<bool> detail::was_disturbed(Client& client) {
  GANTRY_TRY(Access::state(client)->check_examines("help with tuning"));
  v1::AttachRequest request;
  request.set_ask_disturbed(true);
  const auto response = Access::state(client)->call(std::move(request));
  GANTRY_TRY(response);
  return response->disturbed();
}

std::uint64_t detail::last_epoch(const Client& client) { return Access::state(client)->last_epoch(); }

}  // namespace gantry

// The owners of what a client holds in the daemon: kernels, buffers and tickets.
#include "client/src/access.h"
#include "client/src/client_state.h"

namespace gantry {

void detail::KernelState::declare(Signature declared) {
  signature = std::move(declared);
  for (std::uint32_t i = 0; i < signature.params().size(); ++i) {
    if (const auto pointee = signature.params()[i].pointee) pointees.emplace_back(i, *pointee);
  }
}

detail::KernelState::~KernelState() {
  if (!client) return;
  v1::AttachRequest request;
  request.mutable_release_kernel()->set_handle(handle);
  client->release(handle, request);
}

detail::BufferState::~BufferState() {
  if (client->inherited()) return;
  client->forget_host_buffer(view.handle);
  client->address_tables().forget(view.handle);
  v1::AttachRequest request;
  request.mutable_free_buffer()->set_handle(view.handle);
  client->release(view.handle, request);
}

Kernel::Kernel() = default;
Kernel::Kernel(Kernel&&) noexcept = default;
Kernel& Kernel::operator=(Kernel&&) noexcept = default;
Kernel::~Kernel() = default;

UntypedBuffer::UntypedBuffer() = default;
UntypedBuffer::UntypedBuffer(UntypedBuffer&&) noexcept = default;
UntypedBuffer& UntypedBuffer::operator=(UntypedBuffer&&) noexcept = default;
UntypedBuffer::~UntypedBuffer() = default;

UntypedBuffer::operator BufferView() const { return state_ ? state_->view : BufferView{}; }

std::byte* UntypedBuffer::host_memory() const { return state_ ? state_->host.bytes().data() : nullptr; }

Ticket::Ticket(Ticket&& other) noexcept
    : client_(std::move(other.client_)),
      number_(std::exchange(other.number_, 0)),
      status_(std::move(other.status_)),
      report_(std::move(other.report_)) {}

Ticket& Ticket::operator=(Ticket other) noexcept {
  std::swap(client_, other.client_);
  std::swap(number_, other.number_);
  status_ = std::move(other.status_);
  report_ = std::move(other.report_);
  return *this;
}

Ticket::~Ticket() {
  if (client_) client_->abandon(number_);
}

Status Ticket::wait() { return *wait_for(std::chrono::nanoseconds::max()); }

std::uint64_t Ticket::generation(const Published& published) const {
  const auto found =
      std::ranges::find(report_.generations, BufferView(published).handle, &Generation::buffer);
  return found == report_.generations.end() ? 0 : found->number;
}

std::uint64_t Ticket::generation() const { return client_ ? 0 : number_; }

std::optional<Status> Ticket::poll() { return wait_for({}); }

std::optional<Status> Ticket::wait_for(std::chrono::nanoseconds timeout) {
  if (client_) {
    TimePoint deadline = TimePoint::max();
    if (timeout != std::chrono::nanoseconds::max()) {
      const TimePoint now = Clock::now();
      deadline = now + std::clamp(timeout, {}, TimePoint::max() - now);
    }
    auto outcome = client_->await(number_, deadline);
    if (!outcome) return std::nullopt;
    status_ = std::move(outcome->status);
    report_ = std::move(outcome->report);
    number_ = outcome->generation;
    client_.reset();
  }
  return status_;
}

}  // namespace gantry

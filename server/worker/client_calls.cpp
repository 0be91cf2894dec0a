#include "server/worker/client_calls.h"

#include "common/text.h"
#include "server/launch/messages.h"

namespace gantry::worker {
namespace {

using protocol::ToWorker;

void add_buffer(Lane& lane, const protocol::Buffer& buffer) {
  const Handle handle(buffer.handle());
  const bool published = buffer.generation() != 0;
  // A new generation takes the place of the old one, under the same handle.
  if (published) lane.forget(handle);
  lane.scope().add_buffer(handle, {buffer.address(), buffer.size(), published}, buffer.last_batch(),
                          buffer.generation());
  lane.examiner().note(buffer);
}

Lane::Options options_of(std::uint64_t number, const protocol::AddClient& client) {
  Lane::Options options{number, client.fallback(), client.grpc(), client.high_priority(),
                        client.last_suspect()};
  options.examiner = {client.check(), client.allow_nan()};
  if (client.step_milliseconds() != 0)
    options.examiner.step_until = Clock::now() + std::chrono::milliseconds(client.step_milliseconds());
  return options;
}

Result<Endpoint> open_endpoint(device::Device& device, Descriptors& rings, bool high_priority) {
  if (rings.empty()) return descriptors_lost("the worker");
  auto ring = wire::RingConsumer::open(rings.at(0).get(), rings.at(1).get(), std::move(rings.at(2)));
  GANTRY_TRY(ring);
  auto stream = device.create_stream(ring->state().signals,
                                     high_priority ? device::Priority::kHigh : device::Priority::kNormal);
  GANTRY_TRY(stream);
  return Endpoint{std::move(ring).value(), std::move(stream).value()};
}

Result<protocol::FromWorker> make_transfer(device::Device& device, const ToWorker& request) {
  protocol::FromWorker answer;
  if (request.has_write()) {
    GANTRY_TRY(device.write(request.write().address(), bytes_of(request.write().data())));
  } else {
    answer.mutable_data()->resize(request.read().size());
    GANTRY_TRY(
        device.read(request.read().address(), std::as_writable_bytes(std::span(*answer.mutable_data()))));
  }
  return answer;
}

}  // namespace

void answer_unless_device_lost(SupervisorLink& link, const Dispatcher& dispatcher, std::uint64_t call,
                               const Status& status, protocol::FromWorker message, Descriptor descriptor) {
  if (const Status health = status.ok() ? Status() : dispatcher.health(); !health.ok()) link.die(health);
  link.answer(call, status, std::move(message), std::move(descriptor));
}

void ClientCalls::handle(ToWorker request) {
  const std::uint64_t call = request.call();
  Lane* lane = dispatcher_.find(request.client());
  if (lane == nullptr)
    return link_.answer(call, {Code::kUnavailable, "the worker does not know this client"});
  switch (request.request_case()) {
    case ToWorker::kRemoveClient:
      return remove_client(call, *lane, request.remove_client().gone());
    case ToWorker::kAddBuffer:
      if (request.add_buffer().generation() == 0) return add_new_buffer(request);
      add_buffer(*lane, request.add_buffer());
      return link_.answer(call, {});
    case ToWorker::kAddKernel:
      add_kernel(*lane, request.add_kernel());
      return link_.answer(call, {});
    case ToWorker::kRetire:
      lane->scope().retire(Handle(request.retire().handle()), request.retire().batch());
      return link_.answer(call, {});
    case ToWorker::kDrain:
      return lane->when_done(request.drain().batch(),
                             [this, call, lane, handle = Handle(request.drain().handle())] {
                               lane->forget(handle);
                               link_.answer(call, {});
                             });
    case ToWorker::kWrite:
    case ToWorker::kRead: {
      const std::uint64_t after = request.has_write() ? request.write().after() : request.read().after();
      return lane->when_done(
          after, [this, request = std::move(request)]() mutable { transfer(std::move(request)); });
    }
    case ToWorker::kReload:
      return code_.reload(call, *lane, request.reload());
    default:
      link_.answer(call, {Code::kInternal, "the worker does not know this request"});
  }
}

void ClientCalls::add_client(ToWorker request, Descriptors rings) {
  const bool high_priority = request.add_client().high_priority();
  shared_.background.on_memory_thread(
      [&device = shared_.device, rings = std::move(rings), high_priority]() mutable {
        return open_endpoint(device, rings, high_priority);
      },
      [this, request = std::move(request)](Result<Endpoint> endpoint) {
        if (!endpoint.ok())
          return answer_unless_device_lost(link_, dispatcher_, request.call(), endpoint.status());
        const protocol::AddClient& client = request.add_client();
        auto lane = std::make_unique<Lane>(shared_, std::move(endpoint).value(),
                                           options_of(request.client(), client));
        for (const protocol::Kernel& kernel : client.kernels()) add_kernel(*lane, kernel);
        for (const protocol::Buffer& buffer : client.buffers()) add_buffer(*lane, buffer);
        lane->trace_in(inspector_.trace_area());
        link_.answer(request.call(), dispatcher_.add(std::move(lane)));
      });
}

void ClientCalls::remove_client(std::uint64_t call, Lane& lane, bool gone) {
  lane.stop(gone);
  lane.after_work([this, call, &lane] {
    // This lets the client's reads and writes end. It also keeps the lane from being destroyed inside its own
    // step.
    shared_.background.after_memory_work([this, call, &lane] {
      code_.cancel_reloads(lane.client());
      shared_.background.destroy_when_quiet(dispatcher_.remove(lane));
      code_.abandon_compiles();
      link_.answer(call, {});
    });
  });
}

void ClientCalls::add_kernel(Lane& lane, const protocol::Kernel& kernel) {
  LaunchSite site(launch::make_program(kernel.program()), inspector_.history_of(kernel.program().name()));
  lane.scope().add_kernel(Handle(kernel.handle()), std::move(site), kernel.last_batch());
}

void ClientCalls::add_new_buffer(const ToWorker& request) {
  shared_.background.on_memory_thread(
      [&device = shared_.device, buffer = request.add_buffer()] {
        return buffer.zero() && buffer.size() > 0 ? device.zero(buffer.address(), buffer.size()) : Status();
      },
      [this, request](const Status& status) {
        if (Lane* lane = dispatcher_.find(request.client()); lane != nullptr && status.ok())
          add_buffer(*lane, request.add_buffer());
        answer_unless_device_lost(link_, dispatcher_, request.call(), status);
      });
}

void ClientCalls::transfer(ToWorker request) {
  const std::uint64_t call = request.call();
  shared_.background.on_memory_thread(
      [&device = shared_.device, request = std::move(request)] { return make_transfer(device, request); },
      [this, call](Result<protocol::FromWorker> answer) {
        answer_unless_device_lost(link_, dispatcher_, call, answer.status(),
                                  answer.ok() ? std::move(*answer) : protocol::FromWorker());
      });
}

}  // namespace gantry::worker

#include "server/frontend/grpc_server.h"

#include <fcntl.h>
#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "server/frontend/grpc_call.h"
#include "server/frontend/grpc_health.h"
#include "server/frontend/grpc_service.h"
#include "server/frontend/tcp_access.h"

namespace gantry::frontend {
namespace {

// For unary calls and health checks, beside the clients that one connection may carry.
constexpr int kSpareStreams = 64;

// Not for Unix sockets, where the kernel reports a client's end and one that is stopped in a debugger may
// stay.
void drop_silent_peers(grpc::ServerBuilder& builder, int keepalive_ms) {
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Clients choose how often they ping.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

// Any call of a peer that is not admitted.
class RefusedCall final
    : public StreamCall<grpc::ByteBuffer, grpc::GenericServerAsyncReaderWriter, grpc::GenericServerContext> {
 public:
  RefusedCall(CallPump& pump, grpc::AsyncGenericService& methods, grpc::ServerCompletionQueue& queue)
      : pump_(pump), methods_(methods), queue_(queue) {
    methods.RequestCall(&context_, &responder_, &queue, &queue, arrival());
  }

 private:
  void on_arrival() override {
    pump_.start<RefusedCall>(pump_, methods_, queue_);
    end(not_admitted());
  }

  CallPump& pump_;
  grpc::AsyncGenericService& methods_;
  grpc::ServerCompletionQueue& queue_;
};

}  // namespace

struct GrpcServer::Instance {
  // With no way to identify a caller, it refuses them all.
  bool start(GrpcServer& owner, grpc::ServerBuilder& builder, const Identify& identify) {
    const supervisor::Settings& settings = owner.supervisor_.services().settings;
    CallPump& pump = *owner.pump_;
    auto events = builder.AddCompletionQueue();
    grpc::ServerCompletionQueue& queue = *events;
    builder.RegisterService(&health.emplace(pump, queue).methods());
    if (identify) {
      service = std::make_unique<Service>(owner.supervisor_, owner.admin_, pump, queue, identify);
      builder.RegisterService(&service->methods);
    } else {
      builder.RegisterAsyncGenericService(&refusal);
    }
    builder.SetMaxReceiveMessageSize(wire::kMaxRequestBytes);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, static_cast<int>(settings.keepalive.count()));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                               static_cast<int>(settings.limits.clients) + kSpareStreams);
    server = builder.BuildAndStart();
    if (!server) return false;
    pump.add(std::move(events));
    set_serving(owner.supervisor_.serving());
    health->await_calls();
    service ? service->await_calls() : pump.start<RefusedCall>(pump, refusal, queue);
    return true;
  }

  void set_serving(bool serving) { health->set_serving(serving && service); }

  std::optional<Health> health;
  std::unique_ptr<Service> service;
  grpc::AsyncGenericService refusal;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer(supervisor::Supervisor& supervisor, supervisor::Admin& admin)
    : supervisor_(supervisor),
      admin_(admin),
      pump_(std::make_unique<CallPump>(supervisor.services().loop, supervisor.services().settings.spin)) {
  // Never undone: after large writes, shutting gRPC down waits up to 10 s for a polling thread.
  grpc_init();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

GrpcServer::~GrpcServer() { pump_->stop(); }

void GrpcServer::serve(Descriptor socket, const Result<supervisor::Identity>& identity) {
  if (stopper_.joinable()) return;
  std::unique_ptr<Instance>& instance = instances_[identity.ok() ? identity->name : "refused"];
  if (!instance) {
    instance = std::make_unique<Instance>();
    grpc::ServerBuilder builder;
    instance->start(
        *this, builder,
        identity.ok() ? Identify([known = *identity](const auto& /*call*/) { return known; }) : nullptr);
  }
  fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(instance->server.get(), socket.release());
}

Result<Endpoint> GrpcServer::listen(Endpoint endpoint, const std::optional<TlsKeys>& keys,
                                    const Admission& admission) {
  auto instance = std::make_unique<Instance>();
  const auto identify = [admission](const grpc::ServerContext& call) {
    return identify_caller(call.auth_context().get(), admission);
  };
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(endpoint.to_string(),
                           keys ? mutual_tls(*keys, admission) : grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  drop_silent_peers(builder, static_cast<int>(supervisor_.services().settings.keepalive.count()));
  if (!instance->start(*this, builder, identify)) {
    return error(Code::kUnavailable,
                 "cannot listen on {}; is the port in use, or the address not this machine's?",
                 endpoint.to_string());
  }
  instances_["tcp"] = std::move(instance);
  endpoint.port = port;
  return endpoint;
}

void GrpcServer::set_serving(bool serving) {
  for (const auto& [name, instance] : instances_) instance->set_serving(serving);
}

void GrpcServer::shut_down(loop::Callback stopped) {
  if (stopper_.joinable()) return;
  stopper_ = std::jthread([this, stopped = std::move(stopped)] {
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(1);
    for (const auto& [name, instance] : instances_) instance->server->Shutdown(deadline);
    supervisor_.services().loop.post(stopped);
  });
}

}  // namespace gantry::frontend

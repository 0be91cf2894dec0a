#include "server/frontend/grpc_server.h"

#include <fcntl.h>
#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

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

}  // namespace

// Ends every call with one error.
class Refusal final : public grpc::CallbackGenericService {
 public:
  explicit Refusal(const Status& reason) : reason_(to_grpc(reason)) {}

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* /*call*/) override {
    struct Reactor final : grpc::ServerGenericBidiReactor {
      explicit Reactor(const grpc::Status& reason) { Finish(reason); }
      void OnDone() override { delete this; }
    };
    return new Reactor(reason_);
  }

 private:
  grpc::Status reason_;
};

struct GrpcServer::Instance {
  bool start(grpc::ServerBuilder& builder, supervisor::Supervisor& supervisor) {
    const supervisor::Settings& settings = supervisor.services().settings;
    if (service) builder.RegisterService(&*service);
    if (refusal) builder.RegisterCallbackGenericService(&*refusal);
    builder.SetMaxReceiveMessageSize(wire::kMaxRequestBytes);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, static_cast<int>(settings.keepalive.count()));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                               static_cast<int>(settings.limits.clients) + kSpareStreams);
    server = builder.BuildAndStart();
    if (server) set_serving(supervisor.serving());
    return server != nullptr;
  }

  void set_serving(bool serving) const {
    server->GetHealthCheckService()->SetServingStatus(v1::GantryService::service_full_name(),
                                                      serving && service);
    server->GetHealthCheckService()->SetServingStatus(serving && service);
  }

  // It has one of the two.
  std::optional<Service> service;
  std::optional<Refusal> refusal;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer(supervisor::Supervisor& supervisor, supervisor::Admin& admin)
    : supervisor_(supervisor), admin_(admin) {
  // Never undone: after large writes, shutting gRPC down waits up to 10 s for a polling thread.
  grpc_init();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

GrpcServer::~GrpcServer() = default;

void GrpcServer::serve(Descriptor socket, const Result<supervisor::Identity>& identity) {
  if (stopper_.joinable()) return;
  std::unique_ptr<Instance>& instance = instances_[identity.ok() ? identity->name : "refused"];
  if (!instance) {
    instance = std::make_unique<Instance>();
    if (identity.ok()) {
      instance->service.emplace(supervisor_, admin_,
                                [known = *identity](const auto& /*call*/) { return known; });
    } else {
      instance->refusal.emplace(not_admitted());
    }
    grpc::ServerBuilder builder;
    instance->start(builder, supervisor_);
  }
  fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(instance->server.get(), socket.release());
}

Result<Endpoint> GrpcServer::listen(Endpoint endpoint, const std::optional<TlsKeys>& keys,
                                    const Admission& admission) {
  auto instance = std::make_unique<Instance>();
  instance->service.emplace(supervisor_, admin_, [admission](const grpc::CallbackServerContext& call) {
    return identify_caller(call.auth_context().get(), admission);
  });
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(endpoint.to_string(),
                           keys ? mutual_tls(*keys, admission) : grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  drop_silent_peers(builder, static_cast<int>(supervisor_.services().settings.keepalive.count()));
  if (!instance->start(builder, supervisor_)) {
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
  stopper_ = std::jthread([this, stopped = std::move(stopped)] {
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(1);
    for (const auto& [name, instance] : instances_) instance->server->Shutdown(deadline);
    supervisor_.services().loop.post(stopped);
  });
}

}  // namespace gantry::frontend

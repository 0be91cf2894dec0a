#include "server/frontend/grpc_server.h"

#include <fcntl.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "server/frontend/grpc_service.h"

namespace gantry::frontend {

struct GrpcServer::Instance {
  Instance(supervisor::Supervisor& supervisor, supervisor::Admin& admin, const supervisor::Identity& identity)
      : service(supervisor, admin, [identity](const auto& /*call*/) { return identity; }) {
    grpc::ServerBuilder builder;
    builder.RegisterService(&service);
    builder.SetMaxReceiveMessageSize(wire::kMaxRequestBytes);
    server = builder.BuildAndStart();
    set_serving(supervisor.serving());
  }

  void set_serving(bool serving) const {
    server->GetHealthCheckService()->SetServingStatus(v1::GantryService::service_full_name(), serving);
    server->GetHealthCheckService()->SetServingStatus(serving);
  }

  Service service;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer(supervisor::Supervisor& supervisor, supervisor::Admin& admin)
    : supervisor_(supervisor), admin_(admin) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

GrpcServer::~GrpcServer() = default;

void GrpcServer::serve(Descriptor socket, const supervisor::Identity& identity) {
  if (stopper_.joinable()) return;
  std::unique_ptr<Instance>& instance = instances_[identity.name];
  if (!instance) instance = std::make_unique<Instance>(supervisor_, admin_, identity);
  fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(instance->server.get(), socket.release());
}

void GrpcServer::set_serving(bool serving) {
  for (const auto& [identity, instance] : instances_) instance->set_serving(serving);
}

void GrpcServer::shut_down(loop::Callback stopped) {
  stopper_ = std::jthread([this, stopped = std::move(stopped)] {
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(1);
    for (const auto& [identity, instance] : instances_) instance->server->Shutdown(deadline);
    supervisor_.services().loop.post(stopped);
  });
}

}  // namespace gantry::frontend

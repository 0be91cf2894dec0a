#include "server/frontend/grpc_server.h"

#include <fcntl.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "gantry/v1/service.grpc.pb.h"
#include "server/frontend/attach_reactor.h"

namespace gantry::frontend {
namespace {

using Context = grpc::CallbackServerContext;

class Service final : public v1::GantryService::CallbackService {
 public:
  Service(supervisor::Supervisor& supervisor, supervisor::Admin& admin, supervisor::Identity identity)
      : supervisor_(supervisor), admin_(admin), identity_(std::move(identity)) {}

 private:
  grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>* Attach(Context* /*context*/) override {
    return new AttachReactor(supervisor_, identity_);
  }
  grpc::ServerUnaryReactor* GetStatus(Context* context, const v1::GetStatusRequest* request,
                                      v1::GetStatusResponse* response) override {
    return forward(context, request, response);
  }
  grpc::ServerUnaryReactor* ListKernels(Context* context, const v1::ListKernelsRequest* request,
                                        v1::ListKernelsResponse* response) override {
    return forward(context, request, response);
  }
  grpc::ServerUnaryReactor* Evict(Context* context, const v1::EvictRequest* request,
                                  v1::EvictResponse* response) override {
    return forward(context, request, response);
  }
  grpc::ServerUnaryReactor* Clear(Context* context, const v1::ClearRequest* request,
                                  v1::ClearResponse* response) override {
    return forward(context, request, response);
  }

  template <typename Request, typename Response>
  grpc::ServerUnaryReactor* forward(Context* context, const Request* request, Response* response) {
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    supervisor_.services().loop.post([this, reactor, request, response] {
      admin_.handle(identity_, *request, [reactor, response](Result<Response> result) {
        if (result.ok()) *response = std::move(*result);
        reactor->Finish(to_grpc(result.status()));
      });
    });
    return reactor;
  }

  supervisor::Supervisor& supervisor_;
  supervisor::Admin& admin_;
  supervisor::Identity identity_;
};

}  // namespace

struct GrpcServer::Instance {
  Instance(supervisor::Supervisor& supervisor, supervisor::Admin& admin, const supervisor::Identity& identity)
      : service(supervisor, admin, identity) {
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

// The methods of the gRPC service. They run on gRPC's threads, and pass each call to the event loop.
#pragma once

#include "gantry/v1/service.grpc.pb.h"
#include "server/frontend/attach_reactor.h"
#include "server/frontend/warm_reactor.h"
#include "server/supervisor/admin.h"

namespace gantry::frontend {

// Gives the identity behind a call. It is called on gRPC's threads.
using Identify = std::function<supervisor::Identity(const grpc::CallbackServerContext&)>;

class Service final : public v1::GantryService::CallbackService {
 public:
  Service(supervisor::Supervisor& supervisor, supervisor::Admin& admin, Identify identify)
      : supervisor_(supervisor), admin_(admin), identify_(std::move(identify)) {}

 private:
  using Context = grpc::CallbackServerContext;

  grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>* Attach(Context* context) override {
    return new AttachReactor(supervisor_, identify_(*context));
  }
  grpc::ServerWriteReactor<v1::WarmResponse>* Warm(Context* context,
                                                   const v1::WarmRequest* request) override {
    return new WarmReactor(supervisor_.services(), identify_(*context), *request);
  }
  grpc::ServerUnaryReactor* GetStatus(Context* context, const v1::GetStatusRequest* request,
                                      v1::GetStatusResponse* response) override {
    return forward(context, request, response);
  }
  grpc::ServerUnaryReactor* ListKernels(Context* context, const v1::ListKernelsRequest* request,
                                        v1::ListKernelsResponse* response) override {
    return forward(context, request, response);
  }
  grpc::ServerUnaryReactor* Explain(Context* context, const v1::ExplainRequest* request,
                                    v1::ExplainResponse* response) override {
    return forward(context, request, response);
  }
  grpc::ServerUnaryReactor* Dump(Context* context, const v1::DumpRequest* request,
                                 v1::DumpResponse* response) override {
    return forward(context, request, response);
  }
  grpc::ServerUnaryReactor* Reload(Context* context, const v1::ReloadRequest* request,
                                   v1::ReloadResponse* response) override {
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
    supervisor_.services().loop.post([this, caller = identify_(*context), reactor, request, response] {
      admin_.handle(caller, *request, [reactor, response](Result<Response> result) {
        if (result.ok()) *response = std::move(*result);
        reactor->Finish(to_grpc(result.status()));
      });
    });
    return reactor;
  }

  supervisor::Supervisor& supervisor_;
  supervisor::Admin& admin_;
  Identify identify_;
};

}  // namespace gantry::frontend

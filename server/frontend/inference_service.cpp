#include "server/frontend/inference_service.h"

#include "common/text.h"
#include "server/frontend/inference_messages.h"

namespace gantry::frontend {
namespace {

// gRPC reads a request only once a call awaits it, so a burst would otherwise be taken one at a time.
constexpr int kAwaitedInferences = 32;
// After this long without a call, a client may pass to a new connection. Callers that connect for each
// request would otherwise use up the daemon's clients.
constexpr Duration kSpareAfter = std::chrono::milliseconds(100);

// An error may quote the request, and a gRPC client drops a status that takes more than 8 KiB.
Status abridged(const Status& status) {
  return {status.code(), std::string(shorten(status.message(), 2000))};
}

TimePoint deadline_in(const grpc::ServerContext& context, TimePoint now) {
  const auto left = context.deadline() - std::chrono::system_clock::now();
  return left < std::chrono::years(1) ? now + left : TimePoint::max();
}

}  // namespace

// One call of ModelInfer. It waits for a request, and when that has come it starts another InferCall.
class InferenceService::InferCall final : public Call {
 public:
  explicit InferCall(InferenceService& service) : service_(service), shared_(service.shared_) {
    service.methods_.RequestModelInfer(&context_, &request_, &responder_, &shared_.queue, &shared_.queue,
                                       begin(arrival_, [this](bool ok) { ok ? arrive() : void(); }));
  }

 private:
  void arrive() {
    finish_tag_ = begin(finish_);
    arrived_at_ = Clock::now();
    identity_ = shared_.identify(context_);
    if (const Status room = reserve_to_wait(); room.ok()) {
      service_.await_model(identity_.name, request_.model_name(), request_.model_version(),
                           [this](Result<v1::ModelInfo> model) {
                             const Status status = model.ok() ? submit(std::move(*model)) : model.status();
                             if (!status.ok()) fail(status);
                           });
    } else {
      fail({Code::kUnavailable, room.message()});
    }
    // This comes last, so that the worker need not wait for it.
    shared_.pump.start<InferCall>(service_);
    shared_.pump.note_request();
  }

  // A request for a model that the daemon has yet to publish has no client whose queue would bound it.
  Status reserve_to_wait() {
    if (!shared_.supervisor.services().models.expects(identity_.name, request_.model_name())) return {};
    return move_into(share_,
                     service_.waiting_.reserve(request_.ByteSizeLong(), "the daemon, which is starting,"));
  }

  Status submit(v1::ModelInfo model) {
    GANTRY_TRY(move_into(inference_, read_inference(std::move(model), request_)));
    inference::ModelInferRequest kept;
    kept.mutable_model_name()->swap(*request_.mutable_model_name());
    kept.mutable_model_version()->swap(*request_.mutable_model_version());
    kept.mutable_id()->swap(*request_.mutable_id());
    request_.Swap(&kept);
    const std::uint64_t bytes =
        inference_.call.inputs().size() + inference_.call.output_bytes() + request_.ByteSizeLong();
    InferenceClient& client = service_.client_for(identity_, inference_.high_priority, context_.peer());
    GANTRY_TRY(move_into(share_, client.quota().reserve(bytes, "this connection")));
    TimePoint deadline = deadline_in(context_, Clock::now());
    if (inference_.timeout) deadline = std::min(deadline, arrived_at_ + *inference_.timeout);
    rows_ = inference_.call.rows();
    client.submit(std::move(inference_.call), deadline, [this](Result<v1::Answer> answer) {
      answer.ok() ? respond(std::move(*answer)) : fail(answer.status());
      shared_.pump.note_response();
    });
    return {};
  }

  void respond(v1::Answer answer) {
    // The model may have been swapped while the call was queued.
    const Status version =
        check_version(request_.model_name(), request_.model_version(), answer.generation());
    if (!version.ok()) return fail(version);
    inference::ModelInferResponse response = response_of(inference_, rows_, std::move(answer));
    response.set_id(request_.id());
    responder_.Finish(response, grpc::Status::OK, finish_tag_);
  }

  void fail(const Status& status) { responder_.FinishWithError(to_grpc(abridged(status)), finish_tag_); }

  InferenceService& service_;
  Service& shared_;
  grpc::ServerContext context_;
  inference::ModelInferRequest request_;
  grpc::ServerAsyncResponseWriter<inference::ModelInferResponse> responder_{&context_};
  Operation arrival_, finish_;
  void* finish_tag_ = nullptr;  // Beginning that operation early keeps the call alive until it has responded.
  TimePoint arrived_at_{};
  supervisor::Identity identity_;
  Inference inference_;
  std::uint32_t rows_ = 0;
  InferenceQuota::Share share_;
};

void InferenceService::await_calls() {
  using Async = inference::GRPCInferenceService::AsyncService;
  const auto serve = [this](auto await, auto answer) {
    serve_unary(shared_.pump, shared_.queue, methods_, await, answer);
  };
  // `describe` makes the response from the model that the request names.
  const auto about_model = [this](auto describe) {
    return [this, describe](const auto& context, const auto& request, const auto& reply) {
      await_model(shared_.identify(context).name, request.name(), request.version(),
                  [describe, reply](const Result<v1::ModelInfo>& model) {
                    model.ok() ? reply(describe(*model)) : reply(abridged(model.status()));
                  });
    };
  };
  serve(&Async::RequestServerLive, [](const auto& /*context*/, const auto& /*request*/, const auto& reply) {
    inference::ServerLiveResponse response;
    response.set_live(true);
    reply(response);
  });
  serve(&Async::RequestServerReady,
        [this](const auto& /*context*/, const auto& /*request*/, const auto& reply) {
          inference::ServerReadyResponse response;
          response.set_ready(shared_.supervisor.serving());
          reply(response);
        });
  serve(&Async::RequestServerMetadata,
        [](const auto& /*context*/, const auto& /*request*/, const auto& reply) {
          inference::ServerMetadataResponse response;
          response.set_name("gantry");
          response.set_version(GANTRY_VERSION);
          for (const char* extension : {"model_configuration", "schedule_policy"})
            response.add_extensions(extension);
          reply(response);
        });
  serve(&Async::RequestModelReady, [this](const auto& context, const auto& request, const auto& reply) {
    const auto model = find(shared_.identify(context).name, request.name(), request.version());
    inference::ModelReadyResponse response;
    response.set_ready(model.ok() && model->failure().empty() && shared_.supervisor.serving());
    reply(response);
  });
  serve(&Async::RequestModelMetadata, about_model(metadata_of));
  serve(&Async::RequestModelConfig, about_model(config_of));
  for (int i = 0; i < kAwaitedInferences; ++i) shared_.pump.start<InferCall>(*this);
}

Result<v1::ModelInfo> InferenceService::find(const std::string& identity, const std::string& name,
                                             const std::string& version) const {
  auto model = shared_.supervisor.services().models.describe(identity, name);
  if (model.ok()) {
    GANTRY_TRY(check_version(name, version, model->generation()));
  } else if (!shared_.supervisor.serving()) {
    // A daemon that is starting or stopping may lack a model that it is meant to have.
    return error(Code::kUnavailable, "the daemon is not serving, and {}", model.status().message());
  }
  return model;
}

void InferenceService::await_model(const std::string& identity, const std::string& name,
                                   const std::string& version,
                                   supervisor::OnResult<v1::ModelInfo> then) const {
  shared_.supervisor.services().models.when_settled(
      identity, name,
      [this, identity, name, version, then = std::move(then)] { then(find(identity, name, version)); });
}

InferenceClient& InferenceService::client_for(const supervisor::Identity& identity, bool high_priority,
                                              std::string connection) {
  if (clients_.empty()) sweep_later();
  std::unique_ptr<InferenceClient>& client = clients_[{identity.name, high_priority, std::move(connection)}];
  if (!client) {
    const auto spare = std::ranges::find_if(clients_, [&, now = Clock::now()](const auto& each) {
      return each.second && each.first.identity == identity.name &&
             each.first.high_priority == high_priority && each.second->idle_for(now) >= kSpareAfter;
    });
    if (spare != clients_.end()) client = std::move(clients_.extract(spare).mapped());
  }
  if (!client || client->ended())
    client = std::make_unique<InferenceClient>(shared_.supervisor, identity, high_priority,
                                               shared_.pump.polling_on_demand());
  return *client;
}

// gRPC does not say when a connection ends, so a client is closed once it has been idle for as long as a
// connection may be.
void InferenceService::sweep_later() {
  const Duration limit = shared_.supervisor.services().settings.keepalive;
  sweeper_.after(limit / 4, [this, limit] {
    std::erase_if(clients_,
                  [&, now = Clock::now()](const auto& each) { return each.second->idle_for(now) >= limit; });
    if (!clients_.empty()) sweep_later();
  });
}

}  // namespace gantry::frontend

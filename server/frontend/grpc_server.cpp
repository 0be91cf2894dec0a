#include "server/frontend/grpc_server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "common/grpc_library.h"
#include "common/text.h"
#include "server/frontend/grpc_health.h"
#include "server/frontend/grpc_service.h"
#include "server/frontend/inference_service.h"

namespace gantry::frontend {
namespace {

std::string common_name(const grpc::AuthContext& caller) {
  const auto names = caller.FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  return names.empty() ? "" : std::string(names.front().begin(), names.front().end());
}

// Gives "cert:" and the common name of the caller's verified certificate, or "anonymous" in plaintext.
supervisor::Identity identify_caller(const grpc::AuthContext* caller, const Admission& admission) {
  const std::string name = caller != nullptr ? common_name(*caller) : "";
  return name.empty() ? supervisor::Identity{"anonymous"} : admission.identity(certificate_identity(name));
}

// Ends a call before it reaches a service, unless its certificate is admitted. gRPC's threads use it, and it
// never changes.
class Doorkeeper final : public grpc::AuthMetadataProcessor {
 public:
  explicit Doorkeeper(Admission admission) : admission_(std::move(admission)) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& /*metadata*/, grpc::AuthContext* caller,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const std::string name = common_name(*caller);
    if (name.empty() || name != printable(name)) {
      return {grpc::UNAUTHENTICATED, "the client's certificate needs a common name (CN) of plain text"};
    }
    if (admission_.native_code && !identify_caller(caller, admission_).administrator) {
      return {grpc::PERMISSION_DENIED,
              fmt::format("the host device runs native code, so it admits the certificate '{}' only if "
                          "gantryd --admin-cert names it",
                          name)};
    }
    return grpc::Status::OK;
  }

 private:
  Admission admission_;
};

std::shared_ptr<grpc::ServerCredentials> mutual_tls(const TlsKeys& keys, const Admission& admission) {
  grpc::SslServerCredentialsOptions options(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = keys.ca;
  options.pem_key_cert_pairs.push_back({keys.key, keys.certificate});
  auto credentials = grpc::SslServerCredentials(options);
  credentials->SetAuthMetadataProcessor(std::make_shared<Doorkeeper>(admission));
  return credentials;
}

// A connection has this many streams for unary calls and health checks, beside those of its clients.
constexpr int kSpareStreams = 64;
constexpr int kHealthRequestBytes = 4096;

// This is for TCP only. On a Unix socket the kernel reports a client's end, and a client that is stopped in a
// debugger may stay.
void drop_silent_peers(grpc::ServerBuilder& builder, int keepalive_ms) {
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

// Once reflection is set up, every builder has its plugin.
class WithoutReflection final : public grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

// Any call that a server does not serve to its peers.
class RefusedCall final
    : public StreamCall<grpc::ByteBuffer, grpc::GenericServerAsyncReaderWriter, grpc::GenericServerContext> {
 public:
  RefusedCall(CallPump& pump, grpc::AsyncGenericService& methods, grpc::ServerCompletionQueue& queue,
              Status reason)
      : pump_(pump), methods_(methods), queue_(queue), reason_(std::move(reason)) {
    methods.RequestCall(&context_, &responder_, &queue, &queue, arrival());
  }

 private:
  void on_arrival() override {
    pump_.start<RefusedCall>(pump_, methods_, queue_, reason_);
    end(reason_);
  }

  CallPump& pump_;
  grpc::AsyncGenericService& methods_;
  grpc::ServerCompletionQueue& queue_;
  Status reason_;
};

}  // namespace

// One grpc::Server with its services, for one port or one local identity.
struct GrpcServer::Instance {
  bool start(GrpcServer& owner, grpc::ServerBuilder& builder) {
    const supervisor::Settings& settings = owner.supervisor_.services().settings;
    CallPump& pump = *owner.pump_;
    auto events = builder.AddCompletionQueue();
    grpc::ServerCompletionQueue& queue = *events;
    builder.RegisterService(&health.emplace(pump, queue).methods());
    if (identify) {
      service = std::make_unique<Service>(owner.supervisor_, owner.monitor_, pump, queue, identify);
      builder.RegisterService(&service->methods);
      builder.RegisterService(&inference.emplace(*service).methods());
    } else {
      builder.RegisterAsyncGenericService(&refusal);
    }
    if (health_only) builder.SetOption(std::make_unique<WithoutReflection>());
    builder.SetMaxReceiveMessageSize(health_only ? kHealthRequestBytes : wire::kMaxRequestBytes);
    // Clients choose how often they ping, on any socket.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, static_cast<int>(settings.keepalive.count()));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                               (health_only ? 0 : static_cast<int>(settings.limits.clients)) + kSpareStreams);
    server = builder.BuildAndStart();
    if (!server) return false;
    pump.add(std::move(events));
    set_serving(owner.supervisor_.serving());
    health->await_calls();
    const Status reason =
        health_only ? Status(Code::kUnimplemented, "this port serves only health checks") : not_admitted();
    service ? service->await_calls() : pump.start<RefusedCall>(pump, refusal, queue, reason);
    if (inference) inference->await_calls();
    return true;
  }

  void set_serving(bool serving) { health->set_serving(serving && (service || health_only)); }

  Identify identify;  // Without it, every call but a health check is refused.
  bool health_only = false;
  std::optional<Health> health;
  std::unique_ptr<Service> service;
  std::optional<InferenceService> inference;
  grpc::AsyncGenericService refusal;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer(supervisor::Supervisor& supervisor, supervisor::Monitor& monitor)
    : supervisor_(supervisor),
      monitor_(monitor),
      pump_(std::make_unique<CallPump>(supervisor.services().loop, supervisor.services().settings.spin,
                                       !supervisor.services().settings.spin_is_given)) {
  start_grpc_library();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

GrpcServer::~GrpcServer() { pump_->stop(); }

void GrpcServer::serve(Descriptor socket, const Result<supervisor::Identity>& identity) {
  if (stopper_.joinable()) return;
  std::unique_ptr<Instance>& instance = instances_[identity.ok() ? identity->name : "refused"];
  if (!instance) {
    instance = std::make_unique<Instance>();
    if (identity.ok()) instance->identify = [known = *identity](const auto& /*call*/) { return known; };
    grpc::ServerBuilder builder;
    instance->start(*this, builder);
  }
  fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(instance->server.get(), socket.release());
}

Result<Endpoint> GrpcServer::listen(Endpoint endpoint, const std::optional<TlsKeys>& keys,
                                    const Admission& admission) {
  auto instance = std::make_unique<Instance>();
  instance->identify = [admission](const grpc::ServerContext& call) {
    return identify_caller(call.auth_context().get(), admission);
  };
  return open_port("tcp", std::move(instance), std::move(endpoint), keys, admission);
}

Result<Endpoint> GrpcServer::listen_for_health(Endpoint endpoint) {
  auto instance = std::make_unique<Instance>();
  instance->health_only = true;
  return open_port("health", std::move(instance), std::move(endpoint), std::nullopt, {});
}

Result<Endpoint> GrpcServer::open_port(const std::string& name, std::unique_ptr<Instance> instance,
                                       Endpoint endpoint, const std::optional<TlsKeys>& keys,
                                       const Admission& admission) {
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(endpoint.to_string(),
                           keys ? mutual_tls(*keys, admission) : grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  drop_silent_peers(builder, static_cast<int>(supervisor_.services().settings.keepalive.count()));
  if (!instance->start(*this, builder)) {
    return error(Code::kUnavailable,
                 "cannot listen on {}; is the port in use, or the address not this machine's?",
                 endpoint.to_string());
  }
  instances_[name] = std::move(instance);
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

// The daemon's calls other than Attach.
#include "client/src/grpc_connection.h"
#include "client/src/internals.h"
#include "client/src/kernel_message.h"

namespace gantry::detail {
namespace {

template <typename Request, typename Response>
Result<Response> call(const ConnectOptions& options,
                      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                      const Request& request = {}) {
  if constexpr (requires { request.name(); }) {
    if (!is_utf8(request.name())) return invalid("a kernel's name must be UTF-8");
  }
  const auto connection = dial(options);
  GANTRY_TRY(connection);
  grpc::ClientContext context;
  if (!std::is_same_v<Request, v1::ReloadRequest>)
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
  Response response;
  GANTRY_TRY(connection->translate((Stub(connection->channel).*method)(&context, request, &response)));
  return response;
}

template <typename Request, typename Response>
Status call(const ConnectOptions& options,
            std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(grpc::ClientContext*,
                                                                          const Request&),
            const Request& request, const std::function<void(const Response&)>& on_response) {
  const auto connection = dial(options);
  GANTRY_TRY(connection);
  grpc::ClientContext context;
  Stub stub(connection->channel);
  const auto responses = (stub.*method)(&context, request);
  for (Response response; responses->Read(&response);) on_response(response);
  return connection->translate(responses->Finish());
}

}  // namespace

Result<v1::GetStatusResponse> get_status(const ConnectOptions& options) {
  return call(options, &Stub::GetStatus);
}

Result<v1::GetActivityResponse> get_activity(const ConnectOptions& options) {
  return call(options, &Stub::GetActivity);
}

Status call_trace(const ConnectOptions& options, std::chrono::milliseconds duration,
                  const std::function<void(const v1::TraceResponse&)>& on_response) {
  v1::TraceRequest request;
  request.set_duration_ms(std::clamp<std::int64_t>(duration.count(), 0, UINT32_MAX));
  return call(options, &Stub::Trace, request, on_response);
}

Result<v1::ListModelsResponse> list_models(const ConnectOptions& options) {
  return call(options, &Stub::ListModels);
}

Result<v1::ListKernelsResponse> list_kernels(const ConnectOptions& options) {
  return call(options, &Stub::ListKernels);
}

Result<v1::CacheChange> evict_by_name(const ConnectOptions& options, const std::string& name) {
  v1::EvictRequest request;
  request.set_name(name);
  const auto response = call(options, &Stub::Evict, request);
  GANTRY_TRY(response);
  return response->change();
}

Result<v1::CacheChange> clear_cache(const ConnectOptions& options) {
  const auto response = call(options, &Stub::Clear);
  GANTRY_TRY(response);
  return response->change();
}

Result<v1::Explanation> explain_kernel(const ConnectOptions& options, const std::string& name) {
  v1::ExplainRequest request;
  request.set_name(name);
  const auto response = call(options, &Stub::Explain, request);
  GANTRY_TRY(response);
  return response->explanation();
}

Result<v1::DumpResponse> dump_variant(const ConnectOptions& options, const std::string& name,
                                      const std::string& variant) {
  if (!is_utf8(variant)) return invalid("a variant's id is made of hexadecimal digits");
  v1::DumpRequest request;
  request.set_name(name);
  request.set_variant(variant);
  return call(options, &Stub::Dump, request);
}

Result<v1::ReloadResponse> reload_by_name(const ConnectOptions& options, const std::string& name,
                                          const std::string& code, const std::string& file,
                                          const FoundHeaders& found) {
  v1::ReloadRequest request;
  request.set_name(name);
  if (is_utf8(file)) request.set_file(file);
  GANTRY_TRY(describe({code, found}, request));
  return call(options, &Stub::Reload, request);
}

Status call_warm(const ConnectOptions& options, const v1::WarmRequest& request,
                 const std::function<void(const v1::WarmResponse&)>& on_response) {
  return call(options, &Stub::Warm, request, on_response);
}

}  // namespace gantry::detail

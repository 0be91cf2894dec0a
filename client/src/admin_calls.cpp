// The daemon's unary calls.
#include "client/src/grpc_connection.h"
#include "client/src/internals.h"

namespace gantry::detail {
namespace {

template <typename Request, typename Response>
Result<Response> call(const ConnectOptions& options,
                      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                      const Request& request = {}) {
  const auto connection = dial(options);
  GANTRY_TRY(connection);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
  Response response;
  GANTRY_TRY(connection->translate((*connection->stub.*method)(&context, request, &response)));
  return response;
}

}  // namespace

Result<v1::GetStatusResponse> get_status(const ConnectOptions& options) {
  return call(options, &Stub::GetStatus);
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

}  // namespace gantry::detail

#include "tests/support/raw_grpc.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <future>

namespace gantry::testing {

std::string call_raw(const ConnectOptions& options, const std::string& method, const std::string& request) {
  grpc::GenericStub stub(
      grpc::CreateChannel("unix:" + options.runtime_dir + "/grpc.sock", grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  const grpc::Slice slice(request);
  const grpc::ByteBuffer sent(&slice, 1);
  grpc::ByteBuffer received;
  std::promise<grpc::Status> done;
  stub.UnaryCall(&context, method, {}, &sent, &received,
                 [&](const grpc::Status& status) { done.set_value(status); });
  grpc::Slice whole;
  if (const grpc::Status status = done.get_future().get();
      !status.ok() || !received.DumpToSingleSlice(&whole).ok()) {
    throw std::runtime_error(method + ": " + status.error_message());
  }
  return {whole.begin(), whole.end()};
}

}  // namespace gantry::testing

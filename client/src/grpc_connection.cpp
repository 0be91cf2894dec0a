#include "client/src/grpc_connection.h"

#include <grpcpp/create_channel.h>

#include "common/runtime_dir.h"

namespace gantry::detail {
namespace {

// gRPC reads a target as a URI.
std::string unix_target(const std::string& path) {
  std::string target = "unix:";
  for (const unsigned char c : path)
    target +=
        std::isalnum(c) != 0 || c == '/' ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  return target;
}

}  // namespace

Result<Connection> dial(const ConnectOptions& options) {
  std::string place = options.address;
  std::string target = options.address;
  if (target.empty()) {
    const auto folder = RuntimeDir::find(options.runtime_dir);
    GANTRY_TRY(folder);
    place = folder->grpc_socket();
    target = unix_target(place);
  }
  grpc::ChannelArguments arguments;
  // A shared connection would carry one client's failed attempts over to the next.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return Connection{place, v1::GantryService::NewStub(grpc::CreateCustomChannel(
                               target, grpc::InsecureChannelCredentials(), arguments))};
}

}  // namespace gantry::detail

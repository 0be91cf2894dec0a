#include "client/src/grpc_connection.h"

#include <fcntl.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <mutex>

#include "client/src/daemon_search.h"
#include "client/src/forks.h"
#include "common/endpoint.h"
#include "common/grpc_library.h"
#include "common/tls_keys.h"
#include "common/unix_socket.h"

namespace gantry::detail {
namespace {

Status check_spare_descriptors(std::size_t count) {
  for (std::vector<Descriptor> spare; spare.size() < count;) {
    if (!spare.emplace_back(eventfd(0, EFD_CLOEXEC)).valid()) return system_error("start gRPC");
  }
  return {};
}

// Starts gRPC, unless this process has done so.
Status start_grpc() {
  static const HomeProcess first_user;
  // A child shares gRPC's epoll descriptor with its parent, which would crash on the child's events.
  if (first_user.is_left()) {
    return {
        Code::kFailedPrecondition,
        "gRPC cannot be used in a process that was forked after its parent had used it; connect over shared "
        "memory, fork before the first connection, or start the child with exec (in Python, the start method "
        "'spawn')"};
  }
  static std::mutex mutex;
  static bool started = false;
  const std::lock_guard lock(mutex);
  if (started) return {};
  // gRPC aborts the process if it cannot have a few descriptors for itself.
  GANTRY_TRY(check_spare_descriptors(8));
  start_grpc_library();
  started = true;
  return {};
}

grpc::ChannelArguments channel_arguments() {
  grpc::ChannelArguments arguments;
  // A shared connection would carry one client's failed attempts over to the next.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // $http_proxy would take plaintext off this machine.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return arguments;
}

// The library makes the socket itself, so that it can close it in children and name the cause of a failure.
Result<Connection> dial_path(const std::string& path) {
  auto socket = dial_unix_socket(path);
  GANTRY_TRY(socket);
  fcntl(socket->get(), F_SETFL, O_NONBLOCK);
  auto closed_in_children = close_in_children(socket->get());
  const auto channel =
      grpc::CreateCustomInsecureChannelFromFd("localhost", socket->release(), channel_arguments());
  return Connection{path, channel, false, std::move(closed_in_children)};
}

// "unix:PATH" is a URI to gRPC, so the path may follow "//" and have bytes written as %XX.
std::string path_in_uri(std::string_view uri) {
  uri.remove_prefix(std::string_view(uri.starts_with("unix://") ? "unix://" : "unix:").size());
  std::string path;
  while (!uri.empty()) {
    unsigned char byte = 0;
    const bool escaped = uri.size() >= 3 && uri.front() == '%' &&
                         std::from_chars(uri.data() + 1, uri.data() + 3, byte, 16).ptr == uri.data() + 3;
    path += escaped ? static_cast<char>(byte) : uri.front();
    uri.remove_prefix(escaped ? 3 : 1);
  }
  return path;
}

Connection dial_tcp(const ConnectOptions& options, const std::string& target,
                    const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  const int ms = static_cast<int>(std::clamp<std::int64_t>(options.keepalive.count(), 100, INT_MAX / 2));
  grpc::ChannelArguments arguments = channel_arguments();
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, ms);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, ms);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // gRPC's name for the time that connecting may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 2 * ms);
  const auto channel = grpc::CreateCustomChannel(target, credentials, arguments);
  return {options.address, channel, true};
}

Result<Connection> dial_plaintext(const ConnectOptions& options) {
  const auto endpoint = Endpoint::parse(options.address);
  if (!endpoint.ok() || !endpoint->loopback) {
    return invalid("'{}' is not a loopback HOST:PORT, so it needs a TLS certificate, key and CA",
                   options.address);
  }
  return dial_tcp(options, endpoint->to_string(), grpc::InsecureChannelCredentials());
}

Result<Connection> dial_tls(const ConnectOptions& options) {
  const auto& [certificate, key, ca] = options.tls;
  if (certificate.empty() || key.empty() || ca.empty())
    return invalid("TLS needs all of a certificate, a key and a CA");
  const auto keys = TlsKeys::read(certificate, key, ca);
  GANTRY_TRY(keys);
  return dial_tcp(options, options.address, grpc::SslCredentials({keys->ca, keys->key, keys->certificate}));
}

}  // namespace

Result<Connection> dial(const ConnectOptions& options) {
  GANTRY_TRY(start_grpc());
  if (options.address.empty()) {
    const auto folder = search_for_daemon(options.runtime_dir);
    GANTRY_TRY(folder);
    return dial_path(folder->grpc_socket());
  }
  if (options.address.starts_with("unix:")) return dial_path(path_in_uri(options.address));
  const auto& [certificate, key, ca] = options.tls;
  return certificate.empty() && key.empty() && ca.empty() ? dial_plaintext(options) : dial_tls(options);
}

}  // namespace gantry::detail

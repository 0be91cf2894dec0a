// A gRPC channel to the daemon, over its Unix socket or TCP.
#pragma once

#include <grpcpp/channel.h>

#include "common/errors.h"
#include "gantry/client.h"
#include "gantry/v1/service.grpc.pb.h"

namespace gantry::detail {

using Stub = v1::GantryService::Stub;

// Whoever dials owns the connection. `place` names the daemon in messages.
struct Connection {
  std::string place;
  std::shared_ptr<grpc::Channel> channel;
  bool tcp = false;
  std::shared_ptr<void> closed_in_children{};  // Set only for a Unix socket; see forks.h.

  // Turns gRPC's status into Gantry's, and names the place if no daemon answers.
  Status translate(const grpc::Status& status) const {
    const Code code = code_from_number(status.error_code());
    if (code != Code::kUnavailable) return {code, status.error_message()};
    // gRPC reports a refused certificate as it does a closed port.
    return error(code, "no daemon answers at {}{} ({})", place, tcp ? ", or TLS with it fails" : "",
                 status.error_message());
  }
};

Result<Connection> dial(const ConnectOptions& options);

}  // namespace gantry::detail

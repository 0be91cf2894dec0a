// A gRPC channel to the daemon, over its Unix socket or TCP.
#pragma once

#include "common/errors.h"
#include "gantry/client.h"
#include "gantry/v1/service.grpc.pb.h"

namespace gantry::detail {

using Stub = v1::GantryService::Stub;

struct Connection {
  std::string place;
  std::unique_ptr<Stub> stub;

  Status translate(const grpc::Status& status) const {
    const Code code = code_from_number(status.error_code());
    if (code != Code::kUnavailable) return {code, status.error_message()};
    return error(code, "no daemon answers at {} ({})", place, status.error_message());
  }
};

Result<Connection> dial(const ConnectOptions& options);

}  // namespace gantry::detail

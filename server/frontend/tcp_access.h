// Who may call over TCP, and as whom. gRPC's threads use it, and it never changes.
#pragma once

#include <grpcpp/security/server_credentials.h>

#include "common/tls_keys.h"
#include "server/frontend/local_socket.h"

namespace gantry::frontend {

// Every call on these credentials comes from an admitted certificate: the others end before they reach a
// service.
std::shared_ptr<grpc::ServerCredentials> mutual_tls(const TlsKeys& keys, const Admission& admission);

// "cert:" and the common name of the caller's verified certificate, or "anonymous" in plaintext.
supervisor::Identity identify_caller(const grpc::AuthContext* caller, const Admission& admission);

}  // namespace gantry::frontend

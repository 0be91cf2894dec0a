// Calls to gRPC's standard services, as bytes.
#pragma once

#include <string>

#include "gantry/client.h"

namespace gantry::testing {

// One serialized message to a method, and the first that comes back.
std::string call_raw(const ConnectOptions& options, const std::string& method, const std::string& request);

// Serialized HealthCheckResponses.
inline constexpr std::string_view kServing = "\x08\x01";
inline constexpr std::string_view kNotServing = "\x08\x02";

inline std::string health_of(const ConnectOptions& options) {
  return call_raw(options, "/grpc.health.v1.Health/Check", "");
}

}  // namespace gantry::testing

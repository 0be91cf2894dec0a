// What Gantry's own tools need of the library beyond its public API.
#pragma once

#include <cstdint>

#include "gantry/client.h"
#include "gantry/v1/admin.pb.h"

namespace gantry::detail {

// The cache epoch after this client's latest evict() or reload().
std::uint64_t last_epoch(const Client& client);

// The daemon's unary calls, over gRPC. Each gives UNAVAILABLE, naming the place, when no daemon answers.
Result<v1::GetStatusResponse> get_status(const ConnectOptions& options);
Result<v1::ListKernelsResponse> list_kernels(const ConnectOptions& options);
Result<v1::CacheChange> evict_by_name(const ConnectOptions& options, const std::string& name);
Result<v1::CacheChange> clear_cache(const ConnectOptions& options);

}  // namespace gantry::detail

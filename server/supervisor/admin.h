// The daemon's unary calls. A caller sees and changes only what its identity may manage.
// Only the supervisor's thread uses it.
#pragma once

#include "gantry/v1/admin.pb.h"
#include "server/supervisor/supervisor.h"

namespace gantry::supervisor {

template <typename Response>
using Reply = std::function<void(Result<Response>)>;

class Admin {
 public:
  Admin(Supervisor& supervisor, std::string metrics_address)
      : supervisor_(supervisor), metrics_address_(std::move(metrics_address)) {}

  void handle(const Identity& caller, const v1::GetStatusRequest& request,
              const Reply<v1::GetStatusResponse>& reply);
  void handle(const Identity& caller, const v1::ListKernelsRequest& request,
              const Reply<v1::ListKernelsResponse>& reply);
  void handle(const Identity& caller, const v1::EvictRequest& request, const Reply<v1::EvictResponse>& reply);
  void handle(const Identity& caller, const v1::ClearRequest& request, const Reply<v1::ClearResponse>& reply);

 private:
  // Held by a client or cached, by name and digest.
  std::map<std::pair<std::string, std::string>, SharedDefinition> kernels(const Identity& caller);
  template <typename Response>
  void evict(const Identity& caller, const protocol::Evict& which, const Reply<Response>& reply);

  Supervisor& supervisor_;
  std::string metrics_address_;
};

}  // namespace gantry::supervisor

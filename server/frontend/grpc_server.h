// The gRPC service, with standard health and reflection. gRPC's threads only pass events to the event loop,
// whose thread alone calls these methods.
//
// gRPC cannot tell who is at the other end of a Unix socket, so the daemon accepts those connections itself
// and gives each to a server that exists for that one identity.
#pragma once

#include <map>
#include <thread>

#include "server/supervisor/admin.h"

namespace gantry::frontend {

class GrpcServer {
 public:
  GrpcServer(supervisor::Supervisor& supervisor, supervisor::Admin& admin);
  ~GrpcServer();

  void serve(Descriptor socket, const supervisor::Identity& identity);
  void set_serving(bool serving);
  // Gives calls a moment to end, and then cancels them. The loop must run until `stopped` is posted to it.
  void shut_down(loop::Callback stopped);

 private:
  struct Instance;

  supervisor::Supervisor& supervisor_;
  supervisor::Admin& admin_;
  std::map<std::string, std::unique_ptr<Instance>> instances_;  // By identity.
  std::jthread stopper_;
};

}  // namespace gantry::frontend

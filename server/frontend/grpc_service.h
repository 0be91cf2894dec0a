// The methods of Gantry's gRPC service, for one server.
#pragma once

#include "gantry/v1/service.grpc.pb.h"
#include "server/frontend/call_pump.h"
#include "server/supervisor/admin/inspector.h"
#include "server/supervisor/admin/monitor.h"
#include "server/supervisor/admin/reloader.h"

namespace gantry::frontend {

// Gives the identity behind a call.
using Identify = std::function<supervisor::Identity(const grpc::ServerContext&)>;

// Attach's messages pass through gRPC as bytes, which spares a copy of each response.
using Methods = v1::GantryService::WithRawMethod_Attach<v1::GantryService::AsyncService>;

// What the calls of one server share. The GrpcServer owns it, it outlives its calls, and only the event
// loop's thread uses it.
struct Service {
  // Starts to take calls. The server must have started.
  void await_calls();

  supervisor::Supervisor& supervisor;
  supervisor::Monitor& monitor;
  CallPump& pump;
  grpc::ServerCompletionQueue& queue;
  Identify identify;
  Methods methods{};
  supervisor::Inspector inspector{supervisor};
  supervisor::Reloader reloader{supervisor};
};

}  // namespace gantry::frontend

// Starts the gRPC library. Only code that links gRPC may include this.
#pragma once

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>

namespace gantry {

// This is never undone: gRPC would shut down with its last channel or server, and after large writes it can
// then wait many seconds for a polling thread.
inline void start_grpc_library() {
  // Debian builds Abseil with its debugging aids, so each of gRPC's locks would go through one
  // graph of lock orders for the whole process. An optimized build of Abseil has this off already.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc_init();
}

}  // namespace gantry

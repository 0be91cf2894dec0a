// One call of the Attach RPC, with gRPC's threads and types hidden.
#pragma once

#include <memory>
#include <optional>

#include "gantry/client.h"
#include "gantry/v1/session.pb.h"

namespace gantry::detail {

// A gRPC client's state owns the stream, and one thread at a time calls its methods. Destroying it cancels
// the call.
class AttachStream {
 public:
  static Result<std::unique_ptr<AttachStream>> open(const ConnectOptions& options);
  virtual ~AttachStream() = default;

  // Queues the request, and returns at once. The stream shares it, so it must not change any more.
  virtual void write(const std::shared_ptr<const v1::AttachRequest>& request) = 0;
  void write(v1::AttachRequest request) {
    write(std::make_shared<const v1::AttachRequest>(std::move(request)));
  }
  // Gives the next response, if one has arrived. After the last, it gives the reason why the call ended.
  virtual Result<std::optional<v1::AttachResponse>> read() = 0;

  // Makes the descriptor readable when read() next has something; call read() again before sleeping.
  virtual void announce_sleep() = 0;
  virtual int descriptor() const = 0;
  // Whether the call is on a Unix socket.
  virtual bool is_local() const = 0;
};

}  // namespace gantry::detail

// The worker's socket to the supervisor.
#pragma once

#include <functional>

#include "common/channel.h"
#include "server/protocol/worker.pb.h"
#include "server/worker/threads/tasks.h"

namespace gantry::worker {

// main() owns it. One thread receives. Any thread may send, and none waits for that, since the link has a
// thread of its own for sending.
class SupervisorLink {
 public:
  explicit SupervisorLink(Descriptor socket) : channel_(std::move(socket)) {}

  // Blocks until a request comes. The process exits when the supervisor has gone.
  protocol::ToWorker receive(Descriptors& descriptors);

  // Sends news, which answers no call.
  void send(protocol::FromWorker message, Descriptor descriptor = {});
  // Puts a line in the daemon's log.
  void warn(const std::string& text);
  // Answers the call with that number. Number 0 asks for no answer, and gets none.
  void answer(std::uint64_t call, const Status& status, protocol::FromWorker message = {},
              Descriptor descriptor = {});

  // Tells the supervisor why, and ends the process without unwinding: the device may be in any state.
  [[noreturn]] void die(const Status& reason);
  // Has die() call this first, on its own thread. Call it before a second thread uses the link.
  void before_dying(std::function<void()> last_words) { last_words_ = std::move(last_words); }

 private:
  Channel channel_;
  std::function<void()> last_words_ = [] {};
  TaskThread sender_{"gantry-sender"};
};

}  // namespace gantry::worker

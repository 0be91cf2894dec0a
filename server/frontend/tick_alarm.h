// Wakes the supervisor just before a gRPC client's next tick.
#pragma once

#include "common/rhythm.h"
#include "server/loop/event_loop.h"

namespace gantry::frontend {

// A request that finds the supervisor asleep must wake two threads in turn, which takes longer than a small
// batch does. So this class learns the client's rhythm, and has gRPC polled through the window of each tick.
// A Relay owns it, and only the event loop's thread uses it.
class TickAlarm {
 public:
  // This function has gRPC polled for as long as its result is kept.
  using KeepPolling = std::function<std::shared_ptr<void>()>;

  TickAlarm(loop::EventLoop& loop, KeepPolling keep_polling)
      : timer_(loop), keep_polling_(std::move(keep_polling)) {}

  // Ends the polling, and otherwise does as Rhythm::note_request() does.
  bool note_request(TimePoint idle_since, TimePoint now);
  // Call this when the client has no work under way. The alarm then rings before each tick, until a request
  // comes or the client has let several ticks pass.
  void set();

 private:
  Rhythm rhythm_;
  loop::Timer timer_;
  KeepPolling keep_polling_;
  std::shared_ptr<void> polling_;
};

}  // namespace gantry::frontend

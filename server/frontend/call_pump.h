// Owns the gRPC calls, and brings the ends of their operations to the event loop, whose thread alone uses it.
//
// Each completion queue has a thread that sleeps on it. While a client is busy those threads stand aside and
// the loop polls the queues itself, which saves waking one of them for every request. For that, nothing else
// in the process may poll: gRPC's callback API, and so its own health service, would start threads that do.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <unordered_map>

#include "common/claim.h"
#include "server/loop/event_loop.h"

namespace gantry::frontend {

// It is destroyed when the last operation that it began has ended.
class Call {
 public:
  virtual ~Call() = default;

 protected:
  struct Operation {
    Call* call = nullptr;
    std::function<void(bool ok)> then;
  };

  // Gives the tag for gRPC. One operation is under way once at a time.
  void* begin(Operation& operation, std::function<void(bool ok)> then = [](bool /*ok*/) {}) {
    ++unfinished_;
    operation = {this, std::move(then)};
    return &operation;
  }
  // For one that gRPC will never end. Call it from the end of another.
  void abandon_operation() { --unfinished_; }

 private:
  friend class CallPump;
  int unfinished_ = 0;
};

class CallPump {
 public:
  CallPump(loop::EventLoop& loop, Duration spin) : loop_(loop), spin_(spin) {}
  ~CallPump() { stop(); }

  void add(std::unique_ptr<grpc::ServerCompletionQueue> queue);
  // Its constructor begins an operation.
  template <typename Kind, typename... Arguments>
  void start(Arguments&&... arguments) {
    auto call = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    const Call* key = call.get();
    calls_.emplace(key, std::move(call));
  }
  // More is likely to come soon.
  void keep_spinning();
  // Once the loop has stopped, and the servers are shut down but not destroyed.
  void stop();

 private:
  struct Queue {
    std::unique_ptr<grpc::ServerCompletionQueue> events;
    grpc::Alarm nudge;
    bool nudged = false;
    std::atomic<bool> slept_on = false;
    std::thread sleeper;
  };

  void sleep_on(Queue& queue);
  void spin();
  void deliver(Queue& queue, void* tag, bool ok);

  loop::EventLoop& loop_;
  Duration spin_;
  Claim claim_;
  bool spinning_ = false;
  std::list<Queue> queues_;
  std::unordered_map<const Call*, std::unique_ptr<Call>> calls_;
};

}  // namespace gantry::frontend

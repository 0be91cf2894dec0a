// gRPC's asynchronous calls, on the event loop. Only the loop's thread uses these classes.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <unordered_map>

#include "common/check.h"
#include "common/claim.h"
#include "common/linger.h"
#include "gantry/status.h"
#include "server/frontend/tick_alarm.h"
#include "server/loop/event_loop.h"

namespace gantry::frontend {

// One gRPC call. The CallPump owns it, and destroys it when the last operation that it began has ended.
class Call {
 public:
  virtual ~Call() = default;

 protected:
  struct Operation {
    Call* call = nullptr;
    std::function<void(bool ok)> then;
  };

  // Gives the tag to pass to gRPC. An Operation may be begun again only after it has ended.
  void* begin(Operation& operation, std::function<void(bool ok)> then = [](bool /*ok*/) {}) {
    ++unfinished_;
    operation = {this, std::move(then)};
    return &operation;
  }
  // Writes off an operation that gRPC will never end. Call it from another operation's callback.
  void abandon_operation() { --unfinished_; }

 private:
  friend class CallPump;
  int unfinished_ = 0;
};

// Owns the calls, and brings the ends of their operations to the event loop. The GrpcServer owns it.
//
// Each completion queue has a thread that sleeps on it. While a client is busy those threads stand aside and
// the loop polls the queues itself, which saves waking one of them for every request. For that, nothing else
// in the process may poll: gRPC's callback API, and so its own health service, would start threads that do.
class CallPump {
 public:
  // The loop polls for at most `spin` after a request or a response. If that `adapts`, it polls after a
  // response only for as long as requests have lately taken to follow.
  CallPump(loop::EventLoop& loop, Duration spin, bool adapts)
      : loop_(loop), spin_(spin), linger_(spin, adapts) {}
  ~CallPump() { stop(); }

  void add(std::unique_ptr<grpc::ServerCompletionQueue> queue);
  // Makes a call of that kind, whose constructor must begin an operation.
  template <typename Kind, typename... Arguments>
  void start(Arguments&&... arguments) {
    auto call = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    const Call* key = call.get();
    calls_.emplace(key, std::move(call));
  }
  // Each of these has the loop poll the queues for a while, because more is likely to come soon.
  void note_request();
  void note_response() { poll_for(linger_.time()); }
  // Gives a function that has the loop poll the queues for as long as its result is kept. That result may
  // outlive the pump.
  TickAlarm::KeepPolling polling_on_demand();
  // Destroys the calls. Call it once the loop has stopped, and the servers are shut down but not destroyed.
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
  void poll_for(Duration time);
  void start_polling();
  void spin();
  void deliver(Queue& queue, void* tag, bool ok);

  loop::EventLoop& loop_;
  Duration spin_;
  Linger linger_;
  OwningThread thread_;
  Claim claim_;
  TimePoint last_active_{};
  TimePoint poll_until_{};
  std::weak_ptr<void> demand_;  // All who ask for polling share it.
  bool spinning_ = false;
  std::list<Queue> queues_;
  std::unordered_map<const Call*, std::unique_ptr<Call>> calls_;
};

inline grpc::Status to_grpc(const Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), status.message()};
}

// A call with one request and one response. It waits for one call of its method, and when that has come it
// starts another UnaryCall to wait for the next.
template <typename Request, typename Response>
class UnaryCall final : public Call {
 public:
  using Responder = grpc::ServerAsyncResponseWriter<Response>;
  struct Method {
    CallPump& pump;
    // Asks gRPC for a call, with this tag.
    std::function<void(grpc::ServerContext*, Request*, Responder*, void*)> await;
    // This function must reply, now or later. The request lasts until then.
    std::function<void(const grpc::ServerContext&, const Request&, std::function<void(Result<Response>)>)>
        answer;
  };

  explicit UnaryCall(Method method) : method_(std::move(method)) {
    method_.await(&context_, &request_, &responder_,
                  begin(arrival_, [this](bool ok) { ok ? answer() : void(); }));
  }

 private:
  void answer() {
    method_.pump.template start<UnaryCall>(method_);
    method_.answer(context_, request_, [this, tag = begin(finish_)](const Result<Response>& result) {
      result.ok() ? responder_.Finish(*result, grpc::Status::OK, tag)
                  : responder_.FinishWithError(to_grpc(result.status()), tag);
    });
  }

  Method method_;
  grpc::ServerContext context_;
  Request request_;
  Responder responder_{&context_};
  Operation arrival_, finish_;
};

// Has `answer` answer every call of one unary method, as UnaryCall::Method::answer describes. `await` is the
// generated member of `methods` that asks gRPC for such a call.
template <typename Methods, typename Base, typename Request, typename Response, typename Answer>
void serve_unary(CallPump& pump, grpc::ServerCompletionQueue& queue, Methods& methods,
                 void (Base::*await)(grpc::ServerContext*, Request*,
                                     grpc::ServerAsyncResponseWriter<Response>*, grpc::CompletionQueue*,
                                     grpc::ServerCompletionQueue*, void*),
                 Answer answer) {
  using Unary = UnaryCall<Request, Response>;
  pump.start<Unary>(typename Unary::Method{
      pump,
      [&queue, &methods, await](auto* context, auto* request, auto* responder, void* tag) {
        (methods.*await)(context, request, responder, &queue, &queue, tag);
      },
      std::move(answer)});
}

// A call with a stream of responses. The constructor of its kind gives arrival() to gRPC.
template <typename Response, typename Responder, typename Context = grpc::ServerContext>
class StreamCall : public Call {
 protected:
  // Starts the next call of this kind, and then this one unless it has ended() already.
  virtual void on_arrival() = 0;
  virtual void on_written() {}
  // The client has gone, or the call has finished. This may be called twice.
  virtual void on_gone() {}

  void* arrival() {
    context_.AsyncNotifyWhenDone(begin(done_, [this](bool /*ok*/) { go(); }));
    return begin(arrival_, [this](bool ok) { ok ? on_arrival() : abandon_operation(); });
  }

  void send(Response response) {
    if (ended()) return;
    outbox_.push_back(std::move(response));
    if (outbox_.size() == 1) write_first();
  }
  std::size_t unsent() const { return outbox_.size(); }

  // Ends the call once the responses so far have gone out.
  void end(const Status& status) {
    if (ended()) return;
    end_ = to_grpc(status);
    if (outbox_.empty()) responder_.Finish(*end_, begin(finish_));
  }
  bool ended() const { return end_ || gone_; }

  Context context_;
  Responder responder_{&context_};

 private:
  void write_first() {
    responder_.Write(outbox_.front(), begin(write_, [this](bool ok) { ok && !gone_ ? wrote() : go(); }));
  }

  void wrote() {
    outbox_.pop_front();
    if (!outbox_.empty()) {
      write_first();
    } else if (end_) {
      responder_.Finish(*end_, begin(finish_));
    }
    if (!ended()) on_written();
  }

  void go() {
    // After a failed write, this makes sure that the other operations end.
    if (!std::exchange(gone_, true) && !outbox_.empty()) context_.TryCancel();
    on_gone();
  }

  std::deque<Response> outbox_;  // The first is being written.
  std::optional<grpc::Status> end_;
  bool gone_ = false;
  Operation arrival_, done_, write_, finish_;
};

}  // namespace gantry::frontend

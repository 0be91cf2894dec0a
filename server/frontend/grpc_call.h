// The two kinds of gRPC call. Each waits for one call of its method, and has another wait when it has come.
// Only the event loop's thread uses them.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>

#include <deque>
#include <optional>

#include "gantry/status.h"
#include "server/frontend/call_pump.h"

namespace gantry::frontend {

inline grpc::Status to_grpc(const Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), status.message()};
}

template <typename Request, typename Response>
class UnaryCall final : public Call {
 public:
  using Responder = grpc::ServerAsyncResponseWriter<Response>;
  struct Method {
    CallPump& pump;
    // Asks gRPC for a call, with this tag.
    std::function<void(grpc::ServerContext*, Request*, Responder*, void*)> await;
    // It must reply, now or later. The request lasts until then.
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

// A call with a stream of responses. The constructor of its kind gives arrival() to gRPC.
template <typename Response, typename Responder, typename Context = grpc::ServerContext>
class StreamCall : public Call {
 protected:
  // Starts the next call of this kind, and then this one unless it has ended() already.
  virtual void on_arrival() = 0;
  virtual void on_written() {}
  // The client has gone, or the call has finished. It may come twice.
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

  // Once the responses so far are out.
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

// One Attach call. Its reactions post to the event loop, whose thread does everything else, so it needs no
// lock. It deletes itself when the call is done.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <deque>

#include "server/frontend/relay.h"

namespace gantry::frontend {

inline grpc::Status to_grpc(const Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), status.message()};
}

class AttachReactor final : public grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>,
                            Relay::Stream {
 public:
  AttachReactor(supervisor::Supervisor& supervisor, const supervisor::Identity& identity)
      : loop_(supervisor.services().loop) {
    loop_.post([this, &supervisor, identity] {
      relay_.emplace(supervisor, identity, static_cast<Relay::Stream&>(*this));
    });
  }

 private:
  void OnReadDone(bool ok) override {
    loop_.post([this, ok] {
      if (relay_) ok ? relay_->on_request(std::move(incoming_)) : relay_->on_last_request();
    });
  }

  void OnWriteDone(bool ok) override {
    loop_.post([this, ok] {
      outbox_.pop_front();
      if (!ok) outbox_.clear();
      if (!outbox_.empty()) {
        StartWrite(&outbox_.front());
      } else if (end_) {
        Finish(*end_);
      }
      if (!ok) cancel();
      if (relay_) relay_->on_written();
    });
  }

  void OnCancel() override {
    loop_.post([this] { cancel(); });
  }

  void OnDone() override {
    loop_.post([this] { delete this; });
  }

  void read() override {
    if (!end_) StartRead(&incoming_);
  }

  void write(v1::AttachResponse response) override {
    if (end_) return;
    outbox_.push_back(std::move(response));
    if (outbox_.size() == 1) StartWrite(&outbox_.front());
  }

  std::size_t backlog() const override { return outbox_.size(); }

  void finish(const Status& status) override {
    if (end_) return;
    end_ = to_grpc(status);
    if (outbox_.empty()) Finish(*end_);
  }

  void cancel() {
    relay_.reset();
    finish({Code::kCancelled, "the client has gone"});
  }

  loop::EventLoop& loop_;
  v1::AttachRequest incoming_;
  std::deque<v1::AttachResponse> outbox_;  // The first is being written.
  std::optional<grpc::Status> end_;
  std::optional<Relay> relay_;
};

}  // namespace gantry::frontend

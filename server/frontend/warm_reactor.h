// The gRPC side of one Warm call. Its reactions post to the event loop, whose thread does everything else, so
// it needs no lock. It deletes itself when the call is done.
#pragma once

#include "server/frontend/attach_reactor.h"
#include "server/frontend/warmer.h"

namespace gantry::frontend {

class WarmReactor final : public grpc::ServerWriteReactor<v1::WarmResponse>, Warmer::Stream {
 public:
  WarmReactor(supervisor::Services& services, const supervisor::Identity& caller,
              const v1::WarmRequest& request)
      : loop_(services.loop) {
    loop_.post([this, &services, caller, &request] {
      warmer_ = std::make_shared<Warmer>(services, caller, request, static_cast<Warmer::Stream&>(*this));
      warmer_->start();
    });
  }

 private:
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
      if (!end_) warmer_->proceed();
    });
  }

  void OnCancel() override {
    loop_.post([this] { cancel(); });
  }

  void OnDone() override {
    loop_.post([this] { delete this; });
  }

  void write(v1::WarmResponse response) override {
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
    warmer_.reset();
    finish({Code::kCancelled, "the client has gone"});
  }

  loop::EventLoop& loop_;
  std::deque<v1::WarmResponse> outbox_;  // The first is being written.
  std::optional<grpc::Status> end_;
  std::shared_ptr<Warmer> warmer_;
};

}  // namespace gantry::frontend

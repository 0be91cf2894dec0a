// The client of the supervisor that runs one gRPC connection's ModelInfer calls. It talks to a Relay as a
// remote client would on its Attach stream. The InferenceService owns it, and only the event loop's thread
// uses it.
#pragma once

#include <deque>

#include "server/frontend/relay.h"

namespace gantry::frontend {

// Bounds the number and the bytes of the ModelInfer requests that are in one place.
class InferenceQuota {
 public:
  // One request's part of the quota, which it may outlive.
  using Share = std::shared_ptr<void>;

  // Gives RESOURCE_EXHAUSTED, with a message that starts with `holder`, if there is no room.
  Result<Share> reserve(std::uint64_t bytes, std::string_view holder);
  bool unused() const { return load_->calls == 0; }

 private:
  struct Load {
    std::uint64_t calls = 0;
    std::uint64_t bytes = 0;
  };
  std::shared_ptr<Load> load_ = std::make_shared<Load>();
};

class InferenceClient final : Relay::Stream {
 public:
  InferenceClient(supervisor::Supervisor& supervisor, supervisor::Identity identity, bool high_priority,
                  TickAlarm::KeepPolling keep_polling);

  // A call keeps its share of this until its response has gone out, so that a connection which reads no
  // responses is bounded too.
  InferenceQuota& quota() { return quota_; }
  // Queues a call that has its share, unless the client has ended(). `done` is called once, at once or later,
  // and must not destroy the client.
  void submit(v1::Call call, TimePoint deadline, supervisor::OnResult<v1::Answer> done);

  // Whether the supervisor has refused or dropped the client. Each of its calls has failed with the reason.
  bool ended() const { return ended_; }
  // How long the client has had no call.
  Duration idle_for(TimePoint now) const { return quota_.unused() ? now - last_answer_ : Duration(); }

 private:
  struct Queued {
    v1::Call call;
    TimePoint deadline;
    supervisor::OnResult<v1::Answer> done;
  };

  void read() override;
  void write(v1::AttachResponse response) override;
  std::size_t backlog() const override { return 0; }
  void finish(const Status& status) override;
  void feed();

  std::optional<v1::AttachRequest> hello_;  // Set until the relay has it.
  std::deque<Queued> calls_;                // The relay answers them in this order.
  std::size_t fed_ = 0;                     // How many of them the relay has.
  v1::Answer answer_;                       // What has come of the first one's answer.
  InferenceQuota quota_;
  TimePoint last_answer_ = Clock::now();
  bool wanted_ = false;  // The relay has asked for a request.
  bool feeding_ = false;
  bool ended_ = false;
  loop::Timer later_;
  Relay relay_;
};

}  // namespace gantry::frontend

// One gRPC client's stream of requests, as a client of the supervisor. Batches and calls go into its ring and
// several may be in flight; any other request holds up those behind it until it is answered. The stream's
// gRPC call owns it, and only the event loop's thread uses it. While the client is busy it keeps that loop
// spinning.
#pragma once

#include "common/linger.h"
#include "server/frontend/remote_batches.h"
#include "server/frontend/tick_alarm.h"
#include "server/supervisor/supervisor.h"

namespace gantry::frontend {

class Relay final : public supervisor::Peer {
 public:
  // The gRPC call, without gRPC's types.
  class Stream {
   public:
    virtual ~Stream() = default;
    // Asks for one on_request() or on_last_request().
    virtual void read() = 0;
    virtual void write(v1::AttachResponse response) = 0;
    // How many responses have not gone out yet.
    virtual std::size_t backlog() const = 0;
    // Ends the call once every response has gone out.
    virtual void finish(const Status& status) = 0;
  };

  Relay(supervisor::Supervisor& supervisor, supervisor::Identity identity, Stream& stream,
        TickAlarm::KeepPolling keep_polling);
  ~Relay() override;

  void on_request(v1::AttachRequest request);
  // The client has closed its side. It still gets the responses that it is owed.
  void on_last_request();
  // A response has gone out, so the backlog has shrunk.
  void on_written() { advance(); }

 private:
  void respond(v1::AttachResponse response, const SharedDescriptors& descriptors) override;
  void dropped(const Status& reason) override;
  Status adopt(const v1::AttachResponse& response, const SharedDescriptors& descriptors);
  void advance();
  void take_request();
  void keep_watch();
  void watch_ring() const;
  void set_busy(bool busy);
  void end(const Status& status);

  supervisor::Supervisor& supervisor_;
  supervisor::Identity identity_;
  Stream& stream_;
  loop::Timer hello_timer_;
  Linger linger_;
  std::optional<TickAlarm> alarm_;  // There is none if the spin is given, or is 0.
  supervisor::Client* client_ = nullptr;
  std::optional<RemoteBatches> batches_;
  std::optional<loop::Watch> doorbell_;

  std::optional<v1::AttachRequest> waiting_;
  TimePoint waiting_since_{};
  struct Asked {
    std::uint64_t id;
    std::uint64_t buffer_size;
    // Set while the client frees a new host buffer that could not be mapped here. It is the request's answer.
    Status failure{};
  };
  std::optional<Asked> asked_;  // The request that the client is handling.
  bool last_request_seen_ = false;
  bool ended_ = false;
  bool busy_ = false;  // Whether it counts in Services::busy_relays.
  bool spinning_ = false;
  bool listening_ = false;
  TimePoint last_active_{};
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace gantry::frontend

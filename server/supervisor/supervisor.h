// The daemon's state: its clients, their domains, and what they share. It never touches CUDA. Both sockets
// lead here. The daemon owns it, and only the event loop's thread uses it.
#pragma once

#include "server/supervisor/clients/model_publisher.h"
#include "server/supervisor/clients/retries.h"

namespace gantry::supervisor {

class Supervisor {
 public:
  // `on_health` is given serving() whenever that may have changed.
  Supervisor(loop::EventLoop& loop, const Settings& settings, metrics::Registry& metrics,
             std::function<void(bool)> on_health);

  // `started` is called when every device can launch. `owner` is the daemon's own user.
  void start(const std::string& owner, std::function<void(const Status&)> started);
  // Lets submitted batches finish, for a limited time, and drops every client. A second call cuts
  // the wait short.
  void drain(loop::Callback drained);
  // While the daemon publishes its own files it admits clients, but does not count as serving.
  void set_publishing(bool publishing);
  // The daemon's child that publishes them is admitted even when the callers that wait fill --max-clients.
  void set_publishing_child(pid_t child) { publishing_child_ = child; }
  // Whether any device can launch, and the daemon is neither publishing nor draining.
  bool serving() const;

  // Takes a client's first request, which must be a hello. The peer is welcomed or dropped later. It may use
  // the Client until it closes that or is dropped.
  Result<Client*> admit(const Identity& identity, const v1::AttachRequest& request, bool grpc, Peer& peer);

  // Fails if another trace is on. The trace must last until it is stopped.
  Status start_trace(Trace& trace);
  void stop_trace();

  std::map<std::uint64_t, Client>& clients() { return clients_; }
  Services& services() { return services_; }
  Domains& domains() { return domains_; }
  Retries& retries() { return retries_; }

 private:
  Result<Domain*> place(const Identity& identity, const v1::Hello& hello, bool grpc);
  void note_health();
  std::optional<std::uint64_t> work_of_others(std::uint64_t client);
  void measure_load(TimePoint now);
  void tick();
  void finish_drain();

  Services services_;
  std::function<void(bool)> on_health_;
  std::function<void(const Status&)> started_;  // Set while the first workers are awaited.
  std::map<std::uint64_t, Client> clients_;
  Domains domains_;
  Probation probation_;
  Retries retries_{clients_, domains_, probation_};
  ModelPublisher publisher_{services_, domains_};
  loop::Timer ticker_;
  Duration tick_period_{};
  // The sum of all clients' finished batches, and when that last changed or a batch was queued.
  std::uint64_t all_done_ = 0;
  TimePoint last_work_{};
  loop::Timer drain_timer_;
  std::optional<loop::Callback> drained_;  // Set from the start of the drain.
  std::uint64_t admitted_ = 0;
  bool publishing_ = false;
  pid_t publishing_child_ = 0;
};

}  // namespace gantry::supervisor

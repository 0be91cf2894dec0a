// One worker and its clients, all of one identity and on one device. When the worker dies, the domain gets
// another and gives it everything again. Domains owns it, and only the event loop's thread uses it.
#pragma once

#include <map>

#include "gantry/v1/admin.pb.h"
#include "server/supervisor/clients/client.h"
#include "server/supervisor/clients/domain_models.h"
#include "server/supervisor/clients/verdict.h"

namespace gantry::supervisor {

class Domain final : public VariantStore::Holder {
 public:
  enum class Kind : std::uint8_t {
    kShared,     // Where an identity's clients start.
    kProbation,  // Some of the suspects of repeated faults.
    kIsolated,   // One client that has faulted alone.
    kOwn,        // One client that asked for it.
    kRetry,      // Clients whose calls were running at a fault.
  };

  // What may have caused a worker's death.
  struct Fault {
    std::vector<Client*> batch_clients{};  // Those that had a batch in flight, and are not cleared.
    std::vector<Client*> callers{};        // Those that have suspects now.
    std::uint64_t culprit = 0;             // The client whose call has proved to be the cause, if any.
  };

  struct Events {
    // The worker has died. Clients may be moved from inside the call.
    std::function<void(Domain&, const Fault&)> fault;
    std::function<void()> health_changed;
  };

  // What a domain takes of its device.
  struct Place {
    Gpu& gpu;
    const metrics::WorkerPage& page;
    std::optional<int> cpu;  // For the dispatch thread.
  };

  Domain(Services& services, std::string identity, Kind kind, const Place& place, Events events);
  ~Domain() override;

  const std::string& identity() const override { return identity_; }
  Kind kind() const { return kind_; }
  const metrics::WorkerPage& page() const { return place_.page; }
  Gpu& gpu() const { return place_.gpu; }
  const std::map<std::uint64_t, Client*>& clients() const { return clients_; }
  DomainModels& models() { return models_; }
  bool serving() const { return worker_ != nullptr && !pulse_.lost; }
  // Whether the domain has no client, expects none, and owes no answer.
  bool unused() const { return clients_.empty() && arrivals_ == 0 && calls_.empty() && !models_.busy(); }
  TimePoint last_used() const { return last_used_; }
  void describe(v1::DomainInfo& info) const;

  // A Client calls these three as it comes and goes. A domain that expects an arrival stays open.
  void add(Client& client);
  void remove(Client& client);
  void expect_arrival(int change) { arrivals_ += change; }

  // Call this when the domain cannot do a client's work. A retry domain then gives true, and its clients go
  // back to the shared one with their work intact. In any other, the work must fail.
  bool give_up_retrying() { return has_given_up_ = kind_ == Kind::kRetry; }
  bool has_given_up() const { return has_given_up_; }

  // Makes a call that is no client's. If the worker dies, the call goes to the next one.
  void call(protocol::ToWorker request, OnAnswer on_answer, SharedDescriptors descriptors = {}) {
    calls_.call(std::move(request), std::move(on_answer), std::move(descriptors));
  }
  // Starts or ends the worker's recording. Call it when Services::trace has changed.
  void follow_trace();
  // Enforces time limits, replaces a worker that is stuck, and fails what waits while no worker can start.
  // Call it often.
  void tick(TimePoint now);

 private:
  void deliver(protocol::Compiled compiled, SharedDescriptors code) override;
  void acquire_worker();
  void take_over(std::unique_ptr<Worker> worker);
  void send_trace_area();
  void check_pulse(TimePoint now);
  void forget_worker();
  void on_news(const protocol::FromWorker& news);
  void on_death(const std::string& reason);
  // Settles each client's work in flight, and detaches it. `alone` says that only one client's work was
  // running.
  Fault settle_clients(const Verdict& verdict, const std::string& reason, bool unexplained, bool alone);
  // Gives a copy of the list, since clients leave from inside the calls made on them.
  std::vector<Client*> snapshot() const;

  Services& services_;
  std::string identity_;
  Kind kind_;
  Place place_;
  Events events_;
  std::unique_ptr<Worker> worker_;
  CallQueue calls_;
  DomainModels models_{services_, identity_, place_.gpu};
  loop::Timer retry_;
  Status outage_;  // Why the last worker failed to start.
  std::map<std::uint64_t, Client*> clients_;
  Verdict verdict_;              // Of the present worker.
  SharedDescriptor trace_area_;  // Valid while a trace covers this domain.
  // The worker's heartbeat, as the latest tick saw it.
  struct {
    std::uint64_t beats = 0;
    TimePoint looked_at = Clock::now();
    Duration silence{};
    bool lost = false;
  } pulse_;
  bool has_given_up_ = false;
  int arrivals_ = 0;
  TimePoint last_used_ = Clock::now();
  std::uint64_t overdue_client_ = 0;  // Whose batch the watchdog has killed the worker for.
};

std::string_view to_string(Domain::Kind kind);

}  // namespace gantry::supervisor

// Finds the client that keeps killing its worker, and gives it a domain of its own.
// The Supervisor owns it, and only the event loop's thread uses it.
//
// Every busy client is in flight at a fault, and unless the worker can clear some, one fault proves nothing.
// Here "in flight" leaves out those that it has cleared. At the second fault, the suspects are
// those in flight at both, and half of them move to the identity's probation domain. Each further fault shows
// which half holds the culprit, and that half is split again. Only a client that faults with nobody else in
// flight is isolated. When the faults stop, those on probation go back.
#pragma once

#include <set>

#include "server/supervisor/clients/domains.h"

namespace gantry::supervisor {

class Probation {
 public:
  Probation(Domains& domains, Duration memory) : domains_(domains), memory_(memory) {}

  // Takes note of a worker's death, and may move some of the clients.
  void on_fault(Domain& domain, const std::vector<Client*>& in_flight);
  // Ends the inquiries whose last fault is older than `memory`.
  void tick(TimePoint now);

 private:
  struct Inquiry {
    std::set<std::uint64_t> suspects;
    TimePoint last_fault;
  };

  // An identity's clients on one device, who can share a domain.
  using Group = std::pair<std::string, const Gpu*>;

  // Leaves exactly these clients of the group on probation.
  void hold(const Group& group, std::span<Client* const> suspects);
  void move(Client& client, Domain::Kind kind);

  Domains& domains_;
  Duration memory_;  // How long a fault is held against those in flight.
  std::map<Group, Inquiry> inquiries_;
};

}  // namespace gantry::supervisor

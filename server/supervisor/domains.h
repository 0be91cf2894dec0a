// All domains: which one a client gets, and when one goes. Only the supervisor's thread uses it.
#pragma once

#include <list>

#include "server/supervisor/domain.h"

namespace gantry::supervisor {

class Domains {
 public:
  Domains(Services& services, Domain::Events events) : services_(services), events_(std::move(events)) {}

  // The first domain, which stays for the daemon's life and stands for its health.
  Status open_primary(const std::string& identity);
  bool serving() const { return !domains_.empty() && domains_.front().serving(); }

  // An identity has one shared domain and one for probation. The other kinds are made anew each time.
  Result<Domain*> get(const std::string& identity, Domain::Kind kind);

  std::list<Domain>& all() { return domains_; }
  void tick(TimePoint now);

 private:
  void remove_unused(TimePoint before);

  Services& services_;
  Domain::Events events_;
  std::list<Domain> domains_;
};

}  // namespace gantry::supervisor

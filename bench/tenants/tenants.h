// Tenants are processes that each keep one call in flight, with default settings, and check their results.
// They start once, and take part in many runs. The benchmark's thread uses them, and tenant_role.cpp is their
// side.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "bench/peer.h"
#include "bench/scenarios/scenarios.h"
#include "bench/tenants/orders.h"

namespace gantry::bench {

struct Traffic {
  std::size_t tenants = 1;
  Arrivals arrivals = Arrivals::kAtOnce;
  // The calls a second of all tenants together, unless they come at once.
  double rate = 0;
  Duration warm_up{};
  // How long the calls are counted.
  Duration length{};
};

class Tenants {
 public:
  // `command` is for the role "tenant". The CPU time of `server` and its children counts as the daemon's; it
  // is 0 if the tenants have no server.
  Tenants(const Bench& bench, std::vector<std::string> command, pid_t server)
      : bench_(bench), command_(std::move(command)), server_(server) {}
  Tenants(const Tenants&) = delete;
  Tenants& operator=(const Tenants&) = delete;
  ~Tenants();

  // Starts the tenants that are missing, side by side, and adds the run's timing to the report. With several
  // ways of waiting it runs each, and the best counts: by rate if calls come at once, and else by median.
  // Tenants that die or hang are dropped, so later runs can still work.
  Status report(const std::string& name, const Traffic& traffic, std::span<const Wait> waits = {});

 private:
  Status grow_to(std::size_t count);
  Result<Timing> run(const std::string& name, const Traffic& traffic, Wait wait);
  // Gives a line from each tenant from `first` up to `end`, or the first error.
  Result<std::vector<std::string>> hear_each(std::size_t first, std::size_t end, Duration limit);

  const Bench& bench_;
  std::vector<std::string> command_;
  pid_t server_;
  std::vector<Peer> peers_;
};

}  // namespace gantry::bench

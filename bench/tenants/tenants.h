// Tenants are processes that each keep one call in flight, with default settings, and check their results.
// They start once, and take part in many runs. The benchmark's thread uses them, and tenant_role.cpp is their
// side.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "bench/mps.h"
#include "bench/peer.h"
#include "bench/scenarios/scenarios.h"
#include "bench/tenants/orders.h"

namespace gantry::bench {

struct Traffic {
  std::size_t tenants = 1;
  Arrivals arrivals = Arrivals::kAtOnce;
  // The calls a second of all tenants together, unless they come at once.
  double rate = 0;
  CallKind calls{};
  Duration warm_up = std::chrono::milliseconds(40);
  // How long the calls are counted.
  Duration length{};
  // If this is set, it runs after the warm-up, and the calls are counted until it returns.
  std::function<Status()> meanwhile{};
};

struct TenantsRun {
  Timing timing;  // It has a load, whose rate is of rows.
  Samples samples;
};

class Tenants {
 public:
  // `command` is for the role "tenant". The CPU time of `server` and its children counts as the daemon's; it
  // is 0 if the tenants have no server.
  Tenants(const Bench& bench, std::vector<std::string> command, pid_t server)
      : bench_(bench), command_(std::move(command)), server_(server) {}
  // Gives clients of the benchmark's daemon that run the chain. The transport is "shm" or "grpc".
  static Tenants chain_clients(const Bench& bench, const char* transport = "shm");
  // Gives tenants that do the work without the daemon. Without `mps`, each has a context of its own.
  // `questions` is for the work "model".
  static Tenants baselines(const Bench& bench, const std::string& work, const Mps* mps = nullptr,
                           const std::string& questions = {});
  Tenants(const Tenants&) = delete;
  Tenants& operator=(const Tenants&) = delete;
  ~Tenants();

  // Starts tenants side by side until there are `count`. After an error, those that did start remain.
  Status grow_to(std::size_t count, Duration limit = std::chrono::seconds(15));
  std::size_t size() const { return peers_.size(); }

  // Starts the tenants that are missing, and has them follow the traffic. Tenants that die or hang are
  // dropped, so later runs can still work.
  Result<TenantsRun> run(const std::string& name, const Traffic& traffic);
  // Runs the traffic, and adds its timing to the report. With several ways it runs each, and the best counts:
  // by rate if calls come at once, and else by median. A way that fails gives its error, after the others
  // have been reported.
  Status report(const std::string& name, const Traffic& traffic, std::span<const PassWay> ways = {});
  Status report(const std::string& name, const Traffic& traffic, std::span<const Wait> waits);

 private:
  template <typename Way, typename Choose>
  Status report_best(const std::string& name, Traffic traffic, std::span<const Way> ways, Choose choose);
  // Gives a line from each tenant from `first` up to `end`, or the first error. It drops those that fail to
  // speak.
  Result<std::vector<std::string>> hear_each(std::size_t first, std::size_t end, Duration limit);

  const Bench& bench_;
  std::vector<std::string> command_;
  pid_t server_;
  std::vector<Peer> peers_;
};

}  // namespace gantry::bench

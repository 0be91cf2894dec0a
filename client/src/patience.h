// Decides how long a client's wait spins before it sleeps.
#pragma once

#include <optional>

#include "common/clock.h"
#include "common/cpus.h"

namespace gantry::detail {

// A client's state owns it, and only the client's thread uses it.
//
// A time that the user has given always holds. Otherwise a wait does not spin in a crowd, where it would keep
// other clients from their CPUs, nor when the client's work has lately outlasted the spin anyway.
class Patience {
 public:
  Patience(std::optional<Duration> given, int cpus)
      : longest_(given.value_or(default_spin(cpus))), adapts_(!given), cpus_(cpus) {}

  // `busy_clients` is the daemon's latest count.
  bool in_a_crowd(unsigned busy_clients) const { return is_crowd(busy_clients, cpus_); }
  // Whether a wait that has lasted so long should go on spinning.
  bool spins(Duration waited, unsigned busy_clients) const {
    return waited < longest_ && !(adapts_ && long_waits_ == kLongInARow) && !yields(busy_clients);
  }
  // Whether none of the client's threads should spin.
  bool yields(unsigned busy_clients) const { return adapts_ && in_a_crowd(busy_clients); }
  // Notes how long a wait for the device's work took to succeed.
  void note_wait(Duration waited) {
    long_waits_ = waited > longest_ ? std::min(long_waits_ + 1, kLongInARow) : 0;
  }

 private:
  static constexpr int kLongInARow = 3;

  Duration longest_;
  bool adapts_;
  int cpus_;
  int long_waits_ = 0;
};

}  // namespace gantry::detail

// How many CPUs a process has, and how much of them its waiting may take.
#pragma once

#include <algorithm>
#include <chrono>

namespace gantry {

// The number of CPUs that this process may run on, or the whole CPUs of its container's quota if those are
// fewer. It reads files under `root`, which holds proc and sys.
int usable_cpus(const char* root = "/");

// The longest that a waiting thread spins before it sleeps. With few CPUs it does not spin, since it would
// take the core that the other side needs.
inline std::chrono::microseconds default_spin(int cpus = usable_cpus()) {
  return std::chrono::microseconds(cpus > 4 ? 2000 : cpus == 4 ? 300 : 0);
}

// Whether that many clients with work under way are a *crowd*: more than could each spin on a CPU, beside the
// daemon's own threads.
inline bool is_crowd(unsigned busy_clients, int cpus) {
  return busy_clients > static_cast<unsigned>(std::max(cpus - 3, 1));
}

}  // namespace gantry

#include "common/cpus.h"

#include <sched.h>

#include <cstdint>
#include <fstream>

#include "common/control_groups.h"

namespace gantry {

int usable_cpus(const char* root) {
  cpu_set_t allowed;
  std::int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  for (const auto& [folder, unified] : control_groups("cpu", root)) {
    // A group without a quota has "max" or -1 in its place.
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (unified) {
      std::ifstream(folder / "cpu.max") >> quota >> period;
    } else {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cpus = std::clamp<std::int64_t>(quota / period, 1, cpus);
  }
  return static_cast<int>(cpus);
}

}  // namespace gantry

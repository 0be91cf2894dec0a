// How the supervisor behaves. gantryd's flags set these, and docs/operations.md describes them. They do not
// change while the daemon runs.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/cpus.h"

namespace gantry::supervisor {

struct Limits {
  std::uint64_t clients = 1024;
  std::uint64_t domains = 8;
  std::uint64_t variants = 4096;  // In each domain.
  std::uint64_t disk_cache_bytes = std::uint64_t{1} << 30;
  std::uint64_t source_bytes = 48 << 20;
  std::uint64_t batch_items = 16384;
  // The next four apply to each client.
  std::uint64_t kernels = 4096;
  std::uint64_t buffers = 65536;
  std::uint64_t buffer_bytes = std::uint64_t{256} << 30;
  std::uint64_t queued_compiles = 1024;
  // The next two apply to each compiler process.
  std::uint64_t compile_memory = std::uint64_t{8} << 30;
  std::chrono::milliseconds compile_time{120'000};
  std::chrono::milliseconds batch_time{30'000};
};

struct Settings {
  std::string device = "auto";
  std::vector<std::uint32_t> gpus;  // Empty for every visible GPU, or one host device.
  std::string cache_dir;            // Empty for the user's own.
  bool disk_cache = true;
  bool replay = true;
  bool standby = true;
  bool allow_cubins = false;
  // What malloc() in kernels may take in all, and each thread's stack. 0 leaves the device's default.
  std::uint64_t device_heap_bytes = 0;
  std::uint64_t device_stack_bytes = 0;
  int cpus = usable_cpus();
  int compilers = std::clamp(cpus / 2, 3, 16);
  std::chrono::microseconds spin = default_spin(cpus);
  bool spin_is_given = false;
  std::vector<int> pin_cpus;  // One for each domain's dispatch thread, while they last.
  std::chrono::milliseconds load_wait{5'000};
  std::chrono::milliseconds probation_time{60'000};
  std::chrono::milliseconds drain_time{20'000};
  std::chrono::milliseconds keepalive{10'000};
  Limits limits;
};

}  // namespace gantry::supervisor

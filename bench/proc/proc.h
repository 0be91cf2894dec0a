// What /proc says of a process, for benchmarks and tests. One that is gone holds nothing.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

namespace gantry::proc {

// A number in /proc/PID/status, such as "VmRSS".
std::uint64_t status_number(pid_t process, std::string_view name);
bool is_running(pid_t process);
std::vector<pid_t> children_of(pid_t process);
// The process and its children.
std::vector<pid_t> family_of(pid_t process);

std::uint64_t descriptors(pid_t process);
// Those whose line in /proc/PID/maps holds this text.
std::uint64_t mappings(pid_t process, std::string_view text = "");
// Memory that no file backs, with each shared page divided among the processes that have it.
std::uint64_t proportional_kib(pid_t process);
// Of all its threads, by the scheduler's clock. A thread that is running at the moment can be a tick behind,
// and under gVisor the clock only counts ticks of 10 ms.
std::chrono::nanoseconds cpu_time(pid_t process);

// How many CPUs some processes have kept busy, on average, since the meter was made.
class CpuMeter {
 public:
  explicit CpuMeter(std::vector<pid_t> processes);

  double cpus() const;

 private:
  std::vector<pid_t> processes_;
  std::vector<std::chrono::nanoseconds> before_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace gantry::proc

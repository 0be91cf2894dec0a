#include "bench/proc/proc.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

namespace gantry::proc {
namespace {

std::string field(pid_t process, std::string_view file, std::string_view name) {
  std::ifstream lines(fmt::format("/proc/{}/{}", process, file));
  const std::string label = fmt::format("{}:", name);
  for (std::string word; lines >> word;) {
    if (word == label && lines >> word) return word;
  }
  return "0";
}

}  // namespace

std::uint64_t status_number(pid_t process, std::string_view name) {
  return std::stoull(field(process, "status", name));
}

bool is_running(pid_t process) {
  const std::string state = field(process, "status", "State");
  return state != "0" && state != "Z";
}

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto other = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (other > 0 && std::cmp_equal(status_number(other, "PPid"), process)) children.push_back(other);
  }
  return children;
}

std::vector<pid_t> family_of(pid_t process) {
  std::vector<pid_t> family = children_of(process);
  family.push_back(process);
  return family;
}

std::uint64_t descriptors(pid_t process) {
  std::uint64_t count = 0;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", process), gone), end;
       entry != end; entry.increment(gone)) {
    ++count;
  }
  return count;
}

std::uint64_t mappings(pid_t process, std::string_view text) {
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  std::uint64_t count = 0;
  for (std::string line; std::getline(maps, line);) count += line.find(text) != std::string::npos ? 1 : 0;
  return count;
}

std::uint64_t proportional_kib(pid_t process) {
  return std::stoull(field(process, "smaps_rollup", "Pss_Anon")) +
         std::stoull(field(process, "smaps_rollup", "Pss_Shmem"));
}

std::chrono::nanoseconds cpu_time(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

CpuMeter::CpuMeter(std::vector<pid_t> processes) : processes_(std::move(processes)) {
  for (const pid_t process : processes_) before_.push_back(cpu_time(process));
}

double CpuMeter::cpus() const {
  const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start_;
  std::chrono::nanoseconds used{};
  // The clock of a process that has gone reads zero.
  for (std::size_t i = 0; i < processes_.size(); ++i)
    used += std::max(cpu_time(processes_[i]), before_[i]) - before_[i];
  return used / passed;
}

}  // namespace gantry::proc

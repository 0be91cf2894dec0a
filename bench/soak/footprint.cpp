#include "bench/soak/footprint.h"

#include <unistd.h>

#include <sstream>

#include "bench/proc/proc.h"
#include "common/descriptor.h"
#include "common/errors.h"
#include "common/process.h"

namespace gantry::soak {
namespace {

// A sanitizer holds on to freed memory and to its records of threads.
#if defined(__SANITIZE_ADDRESS__) || defined(GANTRY_THREAD_SANITIZER)
constexpr std::uint64_t kMemorySlackFactor = 1000;
#else
constexpr std::uint64_t kMemorySlackFactor = 1;
#endif

}  // namespace

Result<Footprint> footprint_of(pid_t process, const std::string& owner) {
  if (!proc::is_running(process)) return error(Code::kNotFound, "the {} is gone", owner);
  return Footprint{
      {owner + " memory, KiB", proc::status_number(process, "VmRSS"), (8 << 10) * kMemorySlackFactor},
      {owner + " descriptors", proc::descriptors(process), 2},
      {owner + " mappings", proc::mappings(process), 48 * kMemorySlackFactor},
      {owner + " threads", proc::status_number(process, "Threads"), 8}};
}

Result<Gauge> device_memory() {
  const auto output = socket_pair();
  GANTRY_TRY(output);
  auto query = Process::spawn({"nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"},
                              {.descriptors = {{output->first.get(), STDOUT_FILENO}}});
  GANTRY_TRY(query);
  if (const int status = query->wait(); status != 0)
    return error(Code::kUnavailable, "nvidia-smi {}", describe_exit(status));
  std::string text(1024, '\0');
  if (read(output->second.get(), text.data(), text.size()) < 0) return system_error("read from nvidia-smi");
  Gauge gauge{"device memory, MiB", 0, 16};
  std::istringstream lines(text);
  for (std::uint64_t used = 0; lines >> used;) gauge.value += used;
  if (gauge.value == 0) return error(Code::kUnavailable, "nvidia-smi shows no memory in use");
  return gauge;
}

bool is_child_of(pid_t process, pid_t parent) {
  return std::cmp_equal(proc::status_number(process, "PPid"), parent);
}

Status check_growth(const Footprint& before, const Footprint& after) {
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (after.at(i).value > before[i].value + before[i].slack) {
      return error(Code::kResourceExhausted, "{} grew from {} to {}", before[i].name, before[i].value,
                   after[i].value);
    }
  }
  return {};
}

}  // namespace gantry::soak

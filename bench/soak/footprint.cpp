#include "bench/soak/footprint.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "common/descriptor.h"
#include "common/errors.h"
#include "common/files.h"
#include "common/process.h"

namespace gantry::soak {
namespace {

// A sanitizer holds on to freed memory and to its records of threads.
#if defined(__SANITIZE_ADDRESS__) || defined(GANTRY_THREAD_SANITIZER)
constexpr std::uint64_t kMemorySlackFactor = 1000;
#else
constexpr std::uint64_t kMemorySlackFactor = 1;
#endif

Result<std::uint64_t> status_field(pid_t process, const std::string& name) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string word; status >> word;) {
    if (std::uint64_t value = 0; word == name + ":" && status >> value) return value;
  }
  return error(Code::kNotFound, "/proc/{}/status has no {}", process, name);
}

}  // namespace

Result<Footprint> footprint_of(pid_t process, const std::string& owner) {
  const auto resident = status_field(process, "VmRSS");
  GANTRY_TRY(resident);
  const auto threads = status_field(process, "Threads");
  GANTRY_TRY(threads);
  const auto maps = read_file(fmt::format("/proc/{}/maps", process));
  GANTRY_TRY(maps);
  const std::uint64_t mappings = std::ranges::count(*maps, '\n');
  const std::uint64_t descriptors =
      std::ranges::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", process)));
  return Footprint{{owner + " memory, KiB", *resident, (8 << 10) * kMemorySlackFactor},
                   {owner + " descriptors", descriptors, 2},
                   {owner + " mappings", mappings, 48 * kMemorySlackFactor},
                   {owner + " threads", *threads, 8}};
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
  const auto found = status_field(process, "PPid");
  return found.ok() && std::cmp_equal(*found, parent);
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

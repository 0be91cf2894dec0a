#include "tests/support/footprint.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace gantry::testing {
namespace {

// A sanitizer keeps freed memory, to catch its use.
#if defined(__SANITIZE_ADDRESS__) || defined(GANTRY_THREAD_SANITIZER)
constexpr std::uint64_t kSlackKib = 1 << 20;
#else
constexpr std::uint64_t kSlackKib = 6 << 10;
#endif

std::string status_field(pid_t process, std::string_view name) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string word; status >> word;) {
    if (word == name && status >> word) return word;
  }
  return "0";
}

}  // namespace

bool Footprint::no_larger_than(const Footprint& before) const {
  return descriptors <= before.descriptors + 2 && shared_mappings <= before.shared_mappings &&
         resident_kib <= before.resident_kib + kSlackKib;
}

std::ostream& operator<<(std::ostream& out, const Footprint& footprint) {
  return out << footprint.descriptors << " descriptors, " << footprint.shared_mappings << " shared mappings, "
             << footprint.resident_kib << " KiB";
}

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto other = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (other > 0 && status_field(other, "PPid:") == std::to_string(process)) children.push_back(other);
  }
  return children;
}

bool is_running(pid_t process) {
  const std::string state = status_field(process, "State:");
  return state != "0" && state != "Z";
}

Footprint footprint_of_family(pid_t process) {
  std::vector<pid_t> family = children_of(process);
  family.push_back(process);
  Footprint total;
  for (const pid_t member : family) {
    std::error_code gone;
    total.descriptors +=
        std::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", member), gone), {});
    std::ifstream maps(fmt::format("/proc/{}/maps", member));
    for (std::string line; std::getline(maps, line);)
      total.shared_mappings += line.find("/memfd:") != std::string::npos ? 1 : 0;
    total.resident_kib +=
        std::stoull(status_field(member, "RssAnon:")) + std::stoull(status_field(member, "RssShmem:"));
  }
  return total;
}

}  // namespace gantry::testing

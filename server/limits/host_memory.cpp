#include "server/limits/host_memory.h"

#include <algorithm>
#include <optional>
#include <sstream>

#include "common/control_groups.h"
#include "common/errors.h"
#include "common/files.h"

namespace gantry::limits {
namespace {

namespace fs = std::filesystem;

// The number that follows `label` in the text, or that starts it if the label is empty.
std::optional<std::uint64_t> figure_in(const std::string& text, std::string_view label = {}) {
  std::istringstream words(text);
  for (std::string word; word != label && words >> word;) {
  }
  std::uint64_t figure = 0;
  return words >> figure ? std::optional(figure) : std::nullopt;
}

// The memory that is kept back for workers and compilers.
std::uint64_t reserve_of(std::uint64_t total) { return std::min<std::uint64_t>(total / 4, 512 << 20); }

std::uint64_t less(std::uint64_t amount, std::uint64_t taken) { return amount - std::min(amount, taken); }

}  // namespace

HostMemory::HostMemory(const fs::path& root) : meminfo_(root / "proc/meminfo") {
  for (const auto& [folder, unified] : control_groups("memory", root)) {
    Group group{folder / (unified ? "memory.max" : "memory.limit_in_bytes"),
                folder / (unified ? "memory.current" : "memory.usage_in_bytes"), folder / "memory.stat",
                unified ? "" : "total_"};
    if (std::error_code ignored; fs::exists(group.limit, ignored)) groups_.push_back(std::move(group));
  }
}

const HostMemory& HostMemory::of_this_process() {
  static const HostMemory memory("/");
  return memory;
}

std::uint64_t HostMemory::total() const {
  const auto read = [](const fs::path& file, std::string_view label) {
    const auto text = read_file(file);
    return text.ok() ? figure_in(*text, label) : std::nullopt;
  };
  std::uint64_t least = read(meminfo_, "MemTotal:").value_or(UINT64_MAX >> 10) << 10;
  for (const Group& group : groups_) least = std::min(least, read(group.limit, {}).value_or(least));
  return least;
}

Status HostMemory::check_room(std::uint64_t bytes) const {
  const auto meminfo = read_file(meminfo_);
  GANTRY_TRY(meminfo);
  const std::uint64_t available = less(figure_in(*meminfo, "MemAvailable:").value_or(UINT64_MAX >> 10) << 10,
                                       reserve_of(figure_in(*meminfo, "MemTotal:").value_or(0) << 10));
  if (bytes > available) {
    return error(Code::kResourceExhausted, "out of host memory: {} bytes asked for, {} available", bytes,
                 available);
  }
  for (const Group& group : groups_) {
    const auto limit_text = read_file(group.limit);
    const auto usage_text = read_file(group.usage);
    // A group without a limit says "max", and one that the process has left may be gone.
    const auto limit = limit_text.ok() && usage_text.ok() ? figure_in(*limit_text) : std::nullopt;
    if (!limit) continue;
    const std::uint64_t allowed = *limit - reserve_of(*limit);
    const std::uint64_t used = figure_in(*usage_text).value_or(0);
    if (bytes <= less(allowed, used)) continue;

    // The group is charged for cached files too, which Linux gives up when memory is short.
    const auto statistics = read_file(group.statistics);
    GANTRY_TRY(statistics);
    const std::uint64_t cached = figure_in(*statistics, group.prefix + "active_file").value_or(0) +
                                 figure_in(*statistics, group.prefix + "inactive_file").value_or(0);
    if (const std::uint64_t left = less(allowed, less(used, cached)); bytes > left) {
      return error(
          Code::kResourceExhausted,
          "out of host memory: {} bytes asked for, {} available under the daemon's cgroup limit of {} "
          "({})",
          bytes, left, *limit, group.limit.string());
    }
  }
  return {};
}

std::vector<fs::path> HostMemory::files() const {
  std::vector<fs::path> all{meminfo_};
  for (const Group& group : groups_) all.insert(all.end(), {group.limit, group.usage, group.statistics});
  return all;
}

}  // namespace gantry::limits

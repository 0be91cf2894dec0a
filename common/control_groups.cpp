#include "common/control_groups.h"

#include <fmt/core.h>

#include <fstream>
#include <string>

namespace gantry {

std::vector<ControlGroup> control_groups(std::string_view controller, const std::filesystem::path& root) {
  std::vector<ControlGroup> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, name; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, name);) {
    const bool unified = controllers.empty();
    if (!unified &&
        fmt::format(",{},", controllers).find(fmt::format(",{},", controller)) == std::string::npos)
      continue;
    for (auto part = std::filesystem::path(name).relative_path();; part = part.parent_path()) {
      groups.push_back({root / "sys/fs/cgroup" / (unified ? "" : controller) / part, unified});
      if (part.empty()) break;
    }
  }
  return groups;
}

}  // namespace gantry

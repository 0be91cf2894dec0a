// Finds the control groups whose limits hold for this process.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace gantry {

struct ControlGroup {
  // It need not exist: a container may see its own group as the root, whatever the group's name.
  std::filesystem::path folder;
  bool unified = false;  // Whether its files are those of version 2 of the interface.
};

// Gives this process's groups for a controller, such as "memory", with all their ancestors. `root` is the
// folder that holds proc and sys.
std::vector<ControlGroup> control_groups(std::string_view controller, const std::filesystem::path& root);

}  // namespace gantry

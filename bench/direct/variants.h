// Compiles the variants that recordings need, with the daemon's compiler. One thread calls it.
#pragma once

#include <map>
#include <string>

#include "bench/direct/recording.h"

namespace gantry::bench {

class Variants {
 public:
  // With a folder, images are also kept there, for other processes.
  explicit Variants(std::string target, std::string folder = {})
      : target_(std::move(target)), folder_(std::move(folder)) {}

  // Compiles those that are new, side by side.
  Status add(const Recording& recording);

  const std::string& target() const { return target_; }
  // The launch's recording must have been added. The image stays where it is.
  const protocol::Image& image(const ResolvedLaunch& launch) const { return images_.at(key(launch.request)); }

 private:
  static std::string key(const protocol::CompileRequest& request);

  std::string target_;
  std::string folder_;
  std::map<std::string, protocol::Image> images_;
};

}  // namespace gantry::bench

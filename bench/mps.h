// A private instance of NVIDIA's Multi-Process Service, which only the commands given to it can see.
#pragma once

#include <string>
#include <vector>

#include "common/files.h"
#include "common/process.h"

namespace gantry::bench {

class Mps {
 public:
  static Result<Mps> start();
  Mps(Mps&&) = default;
  ~Mps();

  // The control daemon, whose child is the server.
  pid_t pid() const { return control_.pid(); }
  // The command, as a client of this instance.
  std::vector<std::string> wrap(const std::vector<std::string>& command) const;

 private:
  explicit Mps(TemporaryFolder folder) : folder_(std::move(folder)) {}

  TemporaryFolder folder_;
  Process control_;
};

}  // namespace gantry::bench

// A client in a process of its own, which can be another user's, or be stopped. It is this program, run
// again.
#pragma once

#include <unistd.h>

#include "common/descriptor.h"
#include "common/process.h"
#include "gantry/client.h"

namespace gantry::testing {

class Visitor {
 public:
  // Returns when it has connected and run a kernel, or has failed to. A client stays until destruction.
  explicit Visitor(const ConnectOptions& options, uid_t user = geteuid(), gid_t group = getegid());

  // "OK", or the error.
  const std::string& outcome() const { return outcome_; }
  void kill(int signal) const { process_.kill(signal); }

 private:
  Descriptor socket_;
  Process process_;
  std::string outcome_;
};

inline constexpr std::string_view kVisit = "--visit";
// The other process's main(), given the arguments after kVisit.
int visit(const std::vector<std::string>& arguments);

}  // namespace gantry::testing

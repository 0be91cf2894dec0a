// Another process that plays a part in a scenario. It speaks in lines, on its standard input and output.
#pragma once

#include <string>
#include <vector>

#include "bench/measure.h"
#include "common/descriptor.h"
#include "common/process.h"

namespace gantry::bench {

// Destruction kills it.
class Peer {
 public:
  static Result<Peer> start(const std::vector<std::string>& command);
  // The command for this program in a role of scenarios.h.
  static std::vector<std::string> in_role(const std::string& role, const std::vector<std::string>& arguments);

  Status say(const std::string& line);
  // Waits for the next line. UNAVAILABLE if the peer ends first.
  Result<std::string> hear();
  // A line of print_timing().
  Result<Timing> hear_timing();

 private:
  Peer(std::string name, Descriptor socket, Process process)
      : name_(std::move(name)), socket_(std::move(socket)), process_(std::move(process)) {}

  std::string name_;
  Descriptor socket_;
  Process process_;
};

// For the peer's side.
void print_line(const std::string& line);
void print_timing(const Timing& timing);

}  // namespace gantry::bench

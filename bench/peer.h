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

  pid_t pid() const { return process_.pid(); }
  Status say(const std::string& line);
  // Waits for the next line. UNAVAILABLE if the peer ends first, and DEADLINE_EXCEEDED if it is silent.
  Result<std::string> hear(TimePoint deadline = TimePoint::max());
  // A line of print_timing().
  Result<Timing> hear_timing(TimePoint deadline = TimePoint::max());

 private:
  Peer(std::string name, Descriptor socket, Process process)
      : name_(std::move(name)), socket_(std::move(socket)), process_(std::move(process)) {}

  std::string name_;
  Descriptor socket_;
  Process process_;
  // What has been read beyond the last line that hear() gave.
  std::string unheard_;
};

// For the peer's side.
void print_line(const std::string& line);
void print_timing(const Timing& timing);

}  // namespace gantry::bench

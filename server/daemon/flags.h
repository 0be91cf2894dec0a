// gantryd's command line.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "server/frontend/local_socket.h"
#include "server/supervisor/settings.h"

namespace gantry::daemon {

struct Endpoint {
  std::string host;
  int port = 0;
};

struct Flags {
  supervisor::Settings settings;
  std::string runtime_dir;
  std::optional<Endpoint> metrics;
  frontend::Admission admission;
  bool exit_with_parent = false;
};

// The flags, or the exit status once help, the version or an error has been printed.
std::variant<Flags, int> parse_flags(int argc, char** argv);

}  // namespace gantry::daemon

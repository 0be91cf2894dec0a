#include "client/cli/console.h"

#include <iostream>

#include "common/errors.h"

namespace gantry::cli {

Status print_line(std::string_view line) {
  std::cout << line << '\n' << std::flush;
  return std::cout ? Status() : system_error("write to standard output");
}

int complain(const Status& status, int exit_status) {
  std::cerr << "gantry: " << status.to_string() << '\n';
  return exit_status;
}

}  // namespace gantry::cli

// Results go to standard output, and anything else to standard error.
#pragma once

#include <string_view>

#include "gantry/status.h"

namespace gantry::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
// A wrong command line, or a file that is not a job.
inline constexpr int kExitUsage = 2;

// Flushes, so that a reader at the end of a pipe sees each line as it comes.
Status print_line(std::string_view line);

// Prints the error, and gives `exit_status`.
int complain(const Status& status, int exit_status = kExitFailed);

}  // namespace gantry::cli

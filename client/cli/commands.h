// The commands of `gantry`. Each has its own file and gives the exit status; main.cpp alone knows the flags.
#pragma once

#include <cstddef>
#include <string>

#include "client/job/files.h"
#include "gantry/client.h"

namespace gantry::cli {

struct StatusOptions {
  bool json = false;
};
int status_command(const ConnectOptions& daemon, const StatusOptions& options);

struct RunOptions {
  std::string job_file{};
  std::size_t max_job_bytes = job::kDefaultMaxJobBytes;
  bool keep_going = false;
};
int run_command(ConnectOptions daemon, const RunOptions& options);

}  // namespace gantry::cli

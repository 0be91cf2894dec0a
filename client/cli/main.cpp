#include <CLI/CLI.hpp>
#include <exception>

#include "client/cli/commands.h"
#include "client/cli/console.h"

namespace gantry::cli {
namespace {

int dispatch(int argc, char** argv) {
  CLI::App app("Talks to gantryd, the GPU launch service.", "gantry");
  app.fallthrough();
  // Requiring one would hide the name of a misspelt command.
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "gantry " GANTRY_VERSION);
  ConnectOptions daemon;
  app.add_option("--runtime-dir", daemon.runtime_dir,
                 "Where the daemon's sockets are (default: $GANTRY_RUNTIME_DIR, else as gantryd)")
      ->type_name("DIR");

  StatusOptions status_options;
  CLI::App* status = app.add_subcommand("status", "Show the daemon's state; exits 0 when it can launch");
  status->add_flag("--json", status_options.json, "Print one JSON object");

  RunOptions run_options;
  CLI::App* run = app.add_subcommand("run", "Run a job file as one client; prints a line of JSON a step");
  run->add_option("JOB", run_options.job_file, "The job file")->type_name("FILE")->required();
  run->add_option_function<std::string>(
         "--transport",
         [&](const std::string& name) {
           daemon.transport = name == "grpc" ? Transport::kGrpc : Transport::kSharedMemory;
         },
         "How batches travel (default: shm)")
      ->check(CLI::IsMember({"shm", "grpc"}));
  run->add_flag("--keep-going", run_options.keep_going, "Go on after a step fails");
  run->add_option("--max-job-bytes", run_options.max_job_bytes, "The largest job file to read")
      ->check(CLI::Range(std::int64_t{1}, std::numeric_limits<std::int64_t>::max()).description(""))
      ->capture_default_str();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? kExitOk : kExitUsage;
  }
  if (status->parsed()) return status_command(daemon, status_options);
  if (run->parsed()) return run_command(daemon, run_options);
  std::cerr << app.help();
  return kExitUsage;
}

}  // namespace
}  // namespace gantry::cli

int main(int argc, char** argv) {
  try {
    return gantry::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    return gantry::cli::complain({gantry::Code::kResourceExhausted, "out of memory"});
  } catch (const std::exception& problem) {
    return gantry::cli::complain({gantry::Code::kInternal, problem.what()});
  }
}

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/job/output.h"
#include "client/job/runner.h"
#include "client/job/sending.h"
#include "client/src/connecting.h"

namespace gantry::cli {

int run_command(const ConnectOptions& daemon, const RunOptions& options) {
  const auto loaded = job::load_job(options.job_file, options.max_job_bytes);
  if (!loaded.ok()) return complain(loaded.status(), kExitUsage);
  ConnectOptions wanted = job::connect_options(*loaded, daemon);
  // If only the environment asked for checking, the library would also write the remarks to standard error.
  wanted.check =
      loaded->check || options.check || options.allow_nan || detail::environment_asks_for_checking();
  wanted.allow_nan = loaded->allow_nan || options.allow_nan;
  auto client = connect(wanted);
  if (!client.ok()) return complain(client.status());

  job::Runner runner(*loaded, *client);
  int exit_status = kExitOk;
  for (const job::Step& step : loaded->steps) {
    const auto line = runner.run(step);
    const Status printed =
        print_line(job::with_remarks(line.ok() ? *line : job::format_error(line.status()), runner.remarks()));
    if (!printed.ok()) return complain(printed);
    if (line.ok()) continue;
    exit_status = kExitFailed;
    if (!options.keep_going) break;
  }
  return exit_status;
}

}  // namespace gantry::cli

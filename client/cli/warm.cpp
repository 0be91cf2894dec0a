#include "client/job/runner.h"

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/cli/describe.h"
#include "client/src/local_daemon.h"
#include "common/clock.h"
#include "common/cpus.h"
#include "common/errors.h"
#include "common/json_text.h"
#include "common/text.h"

namespace gantry::cli {
namespace {

std::string as_text(const WarmProgress& progress) {
  const std::string variant = VariantName{progress.hints, progress.constants}.text();
  std::string text = fmt::format("[{}/{}] {:<8} {}{}{}", progress.done, progress.total,
                                 progress.status.ok() ? to_string(progress.resolved) : "failed",
                                 printable(progress.kernel), variant.empty() ? "" : " ", variant);
  if (!progress.status.ok()) text += "\n" + printable_lines(progress.status.to_string());
  return text;
}

std::string as_json(const WarmProgress& progress) {
  const Status& status = progress.status;
  return fmt::format(R"({{"done": {}, "total": {}, "kernel": {}, {}, {}}})", progress.done, progress.total,
                     quote(progress.kernel), VariantName{progress.hints, progress.constants}.json(),
                     status.ok() ? fmt::format(R"("resolved": "{}")", to_string(progress.resolved))
                                 : fmt::format(R"("error": "{}", "message": {})", to_string(status.code()),
                                               quote(status.message())));
}

int warm_through(const ConnectOptions& daemon, const detail::WarmList& list,
                 const WarmCommandOptions& options) {
  std::size_t compiled = 0;
  std::size_t on_disk = 0;
  std::size_t failed = 0;
  const auto show = [&](const WarmProgress& progress) {
    ++(!progress.status.ok() ? failed : progress.resolved == Resolution::kDisk ? on_disk : compiled);
    // A failure to print is ignored here, because printing the summary then fails in the same way.
    (void)print_line(options.json ? as_json(progress) : as_text(progress));
  };
  if (const Status status = list.send(daemon, {options.target, show}); !status.ok()) return complain(status);
  const int printed = conclude(
      options.json ? fmt::format(R"({{"compiled": {}, "disk": {}, "failed": {}}})", compiled, on_disk, failed)
                   : fmt::format("{} compiled, {} already on disk, {} failed", compiled, on_disk, failed));
  return failed > 0 ? kExitFailed : printed;
}

}  // namespace

int warm_command(const ConnectOptions& daemon, const WarmCommandOptions& options) {
  const auto loaded = job::load_job(options.job_file, options.max_job_bytes);
  if (!loaded.ok()) return complain(loaded.status(), kExitUsage);
  const detail::WarmList list = job::warm_list(*loaded);
  if (options.cache_dir.empty()) return warm_through(daemon, list, options);

  // The pool keeps one place for other clients, and this daemon has none.
  const int compilers = std::min(usable_cpus(), 64) + 1;
  const auto own = detail::LocalDaemon::start(
      "auto", {"--cache-dir=" + options.cache_dir, "--no-standby", "--compilers", std::to_string(compilers)});
  return own.ok() ? warm_through(own->options(), list, options) : complain(own.status());
}

}  // namespace gantry::cli

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/load/summary.h"
#include "common/clock.h"
#include "common/errors.h"
#include "common/files.h"

namespace gantry::cli {
namespace {

constexpr int kExitSignalBase = 128;

// One line that is written over on a terminal, and a line a second elsewhere.
class ProgressLine {
 public:
  void show(std::string_view line) {
    if (terminal_) {
      winsize size{};
      if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        line = line.substr(0, size.ws_col - 1);
      std::cerr << fmt::format("\r{}\x1b[K", line);
    } else if (Clock::now() >= next_) {
      next_ = Clock::now() + std::chrono::seconds(1);
      std::cerr << fmt::format("{}\n", line);
    }
  }
  void clear() {
    if (terminal_) show("");
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  TimePoint next_{};
};

}  // namespace

int load_command(const ConnectOptions& daemon, const LoadOptions& options) {
  const auto loaded = job::load_job(options.job_file, options.max_job_bytes);
  if (!loaded.ok()) return complain(loaded.status(), kExitUsage);
  const auto mix = load::mix_of(*loaded);
  if (!mix.ok()) return complain(within(options.job_file, mix.status()), kExitUsage);
  if (!options.html.empty()) {
    if (const Status status = check_report_file("--html", options.html, options.job_file); !status.ok())
      return complain(status, kExitUsage);
  }

  remark_on_checking(loaded->check);
  ProgressLine progress;
  load::Results results =
      load::run_load_test(*loaded, *mix, options.plan, daemon, [&](const std::string& line) {
        if (!options.quiet) progress.show(line);
      });
  if (!options.quiet) progress.clear();
  results.job_file = options.job_file;

  int exit_status = kExitOk;
  if (!results.runs.empty()) {
    const Status saved = options.html.empty() ? Status() : write_file(options.html, load::to_html(results));
    exit_status = conclude(options.json ? load::to_json(results) : load::to_text(results));
    if (!saved.ok()) exit_status = complain(saved);
  }
  if (results.signal != 0) return kExitSignalBase + results.signal;
  const Status verdict = results.verdict();
  return verdict.ok() ? exit_status : complain(verdict);
}

}  // namespace gantry::cli

#include <unistd.h>

#include <csignal>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/job/output.h"
#include "client/src/internals.h"
#include "common/errors.h"
#include "common/text.h"

namespace gantry::cli {
namespace {

Result<KernelSpec> read_source(const std::filesystem::path& file) {
  return job::load_kernel({.spec = {.file = file.filename()}, .source = file});
}

// Prints the outcome. Gives whether the reload took, or why nothing can be printed.
Result<bool> reload(const ConnectOptions& daemon, const ReloadOptions& options, const KernelSpec& source) {
  const auto done = detail::reload_by_name(daemon, options.kernel, source.code, source.file, source.headers);
  if (done.ok()) {
    GANTRY_TRY(print_line(
        options.json ? fmt::format(R"({{"handles": {}, "epoch": {}}})", done->handles(), done->epoch())
                     : fmt::format("reloaded {} of {}", counted(done->handles(), "handle", "handles"),
                                   printable(options.kernel))));
  } else if (options.json) {
    GANTRY_TRY(print_line(job::format_error(done.status())));
  } else {
    complain(done.status());
  }
  return done.ok();
}

// It reads the files by name, again and again, which works however they are saved and on any file system. A
// save is whole when two reads agree; a source that is missing or empty is in the middle of one.
KernelSpec next_save(const std::filesystem::path& file, const KernelSpec& current) {
  const auto same = [](const KernelSpec& a, const KernelSpec& b) {
    return a.code == b.code && a.headers == b.headers;
  };
  for (KernelSpec before = current;;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    auto source = read_source(file);
    std::error_code ignored;
    KernelSpec now =
        source.ok() && !std::filesystem::is_empty(file, ignored) ? std::move(*source) : KernelSpec();
    if (!now.code.empty() && !same(now, current) && same(now, before)) return now;
    before = std::move(now);
  }
}

}  // namespace

int reload_command(const ConnectOptions& daemon, const ReloadOptions& options) {
  auto source = read_source(options.file);
  if (!source.ok()) return complain(source.status(), kExitUsage);
  if (options.watch) {
    if (!std::filesystem::is_regular_file(options.file))
      return complain(invalid("--watch needs a regular file, and {} is not one", options.file), kExitUsage);
    // Every line is flushed, and the daemon finishes a reload by itself.
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { _exit(kExitOk); });
  }
  for (;; source = next_save(options.file, *source)) {
    const auto took = reload(daemon, options, *source);
    if (!took.ok()) return complain(took.status());
    if (!options.watch) return *took ? kExitOk : kExitFailed;
  }
}

}  // namespace gantry::cli

#include <unistd.h>

#include <csignal>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/job/output.h"
#include "client/src/internals.h"
#include "common/clock.h"
#include "common/errors.h"
#include "common/module/code.h"
#include "common/text.h"

namespace gantry::cli {
namespace {

using detail::Source;

// Gives the include folders of the kernels of that name, as they lie from the file's folder. A daemon that
// does not answer is reported by the reload.
std::vector<std::string> own_include_dirs(const ConnectOptions& daemon, const ReloadOptions& options) {
  const auto listed = detail::list_kernels(daemon);
  const auto home = detail::folder_of(options.file);
  if (!listed.ok() || !home.ok()) return {};
  std::vector<std::string> folders;
  for (const v1::KernelInfo& kernel : listed->kernels()) {
    if (kernel.name() != options.kernel) continue;
    for (const std::string& folder : kernel.include_dirs()) {
      if (std::error_code ignored; std::filesystem::is_directory(*home / folder, ignored)) {
        folders.push_back(*home / folder);
      } else {
        complain(error(
            Code::kNotFound,
            "the kernel's include folder '{}' is not there from the folder of {}, so its headers stay as "
            "they are; to read them again, give the folders with -I",
            printable(folder), options.file));
      }
    }
  }
  return folders;
}

Result<Source> read_source(const ReloadOptions& options, detail::HeaderSearch& search) {
  auto source = detail::read_source(options.file, search);
  GANTRY_TRY(source);
  GANTRY_TRY(module::check_file_name(source->code, std::filesystem::path(options.file).filename().string()));
  // Without -I, each handle keeps its folders.
  if (options.include_dirs.empty()) source->found.include_dirs.clear();
  return source;
}

// Prints the outcome. Gives whether the reload took, or why nothing can be printed.
Result<bool> reload(const ConnectOptions& daemon, const ReloadOptions& options, const Source& source) {
  const auto done = detail::reload_by_name(daemon, options.kernel, source.code,
                                           std::filesystem::path(options.file).filename(), source.found);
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
// save is whole when two reads agree; a source that is missing or empty is in the middle of one. A large
// project is read less often, so that watching it takes at most a tenth of a CPU.
Source next_save(const ReloadOptions& options, detail::HeaderSearch& search, const Source& current) {
  constexpr Duration kShortestPause = std::chrono::milliseconds(100);
  Duration pause = kShortestPause;
  for (Source before = current;;) {
    std::this_thread::sleep_for(pause);
    const TimePoint start = Clock::now();
    auto source = read_source(options, search);
    std::error_code ignored;
    Source now =
        source.ok() && !std::filesystem::is_empty(options.file, ignored) ? std::move(*source) : Source();
    const bool changed = !now.code.empty() && now != current;
    if (changed && now == before) return now;
    pause = changed ? kShortestPause : std::max(kShortestPause, 9 * (Clock::now() - start));
    before = std::move(now);
  }
}

}  // namespace

int reload_command(const ConnectOptions& daemon, const ReloadOptions& options) {
  auto search =
      detail::search_for({.include_dirs = options.include_dirs.empty() ? own_include_dirs(daemon, options)
                                                                       : options.include_dirs});
  auto source = search.ok() ? read_source(options, *search) : search.status();
  if (!source.ok()) return complain(source.status(), kExitUsage);
  if (options.watch) {
    if (!std::filesystem::is_regular_file(options.file))
      return complain(invalid("--watch needs a regular file, and {} is not one", options.file), kExitUsage);
    // Every line is flushed, and the daemon finishes a reload by itself.
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { _exit(kExitOk); });
  }
  for (;; source = next_save(options, *search, *source)) {
    const auto took = reload(daemon, options, *source);
    if (!took.ok()) return complain(took.status());
    if (!options.watch) return *took ? kExitOk : kExitFailed;
  }
}

}  // namespace gantry::cli

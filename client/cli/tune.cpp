// `gantry tune`: the progress and the results of tuning a file.
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/job/tunable_file.h"
#include "common/errors.h"
#include "common/json_text.h"

namespace gantry::cli {
namespace {

// Shows one part's progress on standard error. A terminal gets one line that changes, and a log gets a line
// for each stage.
class TuningMeter {
 public:
  explicit TuningMeter(std::string place) : place_(std::move(place)) {}

  bool operator()(const TuneProgress& progress) {
    const std::string_view stage = to_string(progress.stage);
    if (!on_terminal_) {
      if (std::exchange(stage_, stage) != stage) fmt::print(stderr, "{}: {}\n", place_, stage);
    } else {
      fmt::print(stderr, "\r\x1b[K{}: {} {}/{}", place_, stage, progress.done, progress.total);
    }
    return true;
  }

  static void erase() {
    if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\x1b[K");
  }

 private:
  std::string place_;
  std::string_view stage_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
};

double microseconds_of(const TunedCandidate& candidate) {
  return std::chrono::duration<double, std::micro>(candidate.time).count();
}

// The finalists come first, then the others by their times, and then those that were dropped.
std::string tuning_table(const job::TunedPart& part, const Tuning& tuning) {
  std::vector<std::size_t> order(tuning.candidates.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const auto& [status, time, finalist] = tuning.candidates[i];
    return std::tuple(!status.ok(), !finalist, time, i);
  });
  std::string text = fmt::format("{}: the fastest of {} is {}{}\n{:>12} {:>8}  candidate", part.place(),
                                 counted(order.size(), "candidate", "candidates"),
                                 job::to_string(part.candidates[tuning.best]),
                                 tuning.from_store ? " (stored)" : "", "time (us)", "vs best");
  for (const std::size_t i : order) {
    const TunedCandidate& candidate = tuning.candidates[i];
    const std::string settings = job::to_string(part.candidates[i]);
    const double time = microseconds_of(candidate);
    text += candidate.status.ok()
                ? fmt::format("\n{:>12.1f} {:>8.2f}  {}", time,
                              time / microseconds_of(tuning.candidates[tuning.best]), settings)
                : fmt::format("\n{:>12} {:>8}  {}: {}", "dropped", "", settings,
                              printable_lines(candidate.status.message()));
  }
  for (const std::string& warning : tuning.warnings) text += "\nWarning: " + printable_lines(warning);
  return text;
}

std::string tuning_json(const job::TunedPart& part, const Tuning& tuning) {
  std::vector<std::string> candidates;
  for (std::size_t i = 0; i < tuning.candidates.size(); ++i) {
    const TunedCandidate& candidate = tuning.candidates[i];
    const Status& status = candidate.status;
    candidates.push_back(fmt::format(R"({{"settings": {}, {}}})", to_text({part.candidates[i]}),
                                     status.ok()
                                         ? fmt::format(R"("time_us": {:.3f}, "finalist": {})",
                                                       microseconds_of(candidate), candidate.finalist)
                                         : fmt::format(R"("error": "{}", "message": {})",
                                                       to_string(status.code()), quote(status.message()))));
  }
  return fmt::format(
      R"({{"{}": {}, "best": {}, "settings": {}, "from_store": {}, "disturbed": {}, "warnings": [{}], )"
      R"("candidates": [{}]}})",
      part.step ? "step" : "size", part.step.value_or(part.size), tuning.best,
      to_text({part.candidates[tuning.best]}), tuning.from_store, tuning.disturbed,
      join(tuning.warnings, ", ", quote), join(candidates, ", ", std::identity()));
}

}  // namespace

int tune_command(const ConnectOptions& daemon, const TuneCommandOptions& options) {
  auto file = job::TunableFile::load(options.file, options.max_job_bytes);
  if (!file.ok()) return complain(file.status(), kExitUsage);
  if (const Status writable =
          options.output.empty() ? Status() : check_report_file("--output", options.output, options.file);
      !writable.ok())
    return complain(writable, kExitUsage);
  auto client = connect(daemon);
  if (!client.ok()) return complain(client.status());

  const auto options_for = [&](const job::TunedPart& part) {
    TuneOptions each = options.tuning;
    if (!options.quiet) each.progress = TuningMeter(part.place());
    return each;
  };
  const auto show = [&](const job::TunedPart& part, const Tuning& tuning) {
    TuningMeter::erase();
    return print_line(options.json ? tuning_json(part, tuning) : tuning_table(part, tuning));
  };
  Status status = file->tune(*client, options_for, show);
  TuningMeter::erase();
  if (status.ok() && !options.output.empty()) status = file->save(options.output);
  return status.ok() ? kExitOk : complain(status);
}

}  // namespace gantry::cli

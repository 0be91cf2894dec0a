// Results go to standard output, and anything else to standard error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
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

// For a command that measures time: says that it ignores a job's `check`, or that it cannot ignore
// $GANTRY_CHECK.
void remark_on_checking(bool job_is_checked);

// Checks the file that a flag names for a report, so that a long measurement does not end with nowhere to put
// it.
Status check_report_file(std::string_view flag, const std::filesystem::path& file,
                         const std::filesystem::path& input);

// Prints a command's last line, and gives its exit status.
int conclude(std::string_view line);

// Does as printable() does, but leaves line ends and tabs alone.
std::string printable_lines(std::string_view text);

// Gives a count with its noun: "1 miss", "2 misses".
std::string counted(std::uint64_t count, std::string_view one, std::string_view many);

template <typename Range, typename Format>
std::string join(const Range& items, std::string_view separator, const Format& format) {
  std::string text;
  for (std::string_view before; const auto& item : items)
    text.append(std::exchange(before, separator)).append(format(item));
  return text;
}

}  // namespace gantry::cli

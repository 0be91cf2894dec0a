#include "client/cli/console.h"

#include <unistd.h>

#include <iostream>

#include "client/src/connecting.h"
#include "common/errors.h"
#include "common/text.h"

namespace gantry::cli {

Status print_line(std::string_view line) {
  std::cout << line << '\n' << std::flush;
  return std::cout ? Status() : system_error("write to standard output");
}

int complain(const Status& status, int exit_status) {
  std::cerr << "gantry: " << printable_lines(status.to_string()) << '\n';
  return exit_status;
}

void remark_on_checking(bool job_is_checked) {
  if (detail::environment_asks_for_checking()) {
    std::cerr << "gantry: GANTRY_CHECK is set, so each item runs alone and these times say nothing of "
                 "production; unset it\n";
  } else if (job_is_checked) {
    std::cerr << "gantry: the job runs unchecked here, because the times of a checked client say nothing of "
                 "production; `gantry run` checks it\n";
  }
}

Status check_report_file(std::string_view flag, const std::filesystem::path& file,
                         const std::filesystem::path& input) {
  std::error_code ignored;
  if (std::filesystem::equivalent(file, input, ignored)) return invalid("{} names the job file itself", flag);
  if (std::filesystem::is_directory(file, ignored))
    return invalid("{} needs a file, and {} is a folder", flag, file.string());
  const auto needed = std::filesystem::exists(file, ignored) ? file : file.parent_path() / ".";
  return access(needed.c_str(), W_OK) == 0 ? Status() : system_error("write " + file.string());
}

int conclude(std::string_view line) {
  const Status printed = print_line(line);
  return printed.ok() ? kExitOk : complain(printed);
}

std::string printable_lines(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    result += printable(text.substr(0, end)) + text[end];
  }
  return result + printable(text);
}

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

}  // namespace gantry::cli

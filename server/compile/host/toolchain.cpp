#include "server/compile/host/toolchain.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/descriptor.h"
#include "common/errors.h"
#include "common/process.h"

namespace gantry::compile {
namespace {

// env's exit statuses.
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr std::size_t kMaxLogBytes = 256 << 10;

}  // namespace

Result<std::string> run_cxx(const std::filesystem::path& folder, const std::vector<std::string>& arguments) {
  const Descriptor log(memfd_create("gantry-log", MFD_CLOEXEC));
  if (!log.valid()) return system_error("make the compiler's log");
  std::vector<std::string> command{"/usr/bin/env", "-i", "-C", folder, "TMPDIR=.", "CCACHE_DISABLE=1"};
  if (const char* path = std::getenv("PATH")) command.push_back(fmt::format("PATH={}", path));
  command.emplace_back("c++");
  command.insert(command.end(), arguments.begin(), arguments.end());
  auto process =
      Process::spawn(command, {.descriptors = {{log.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}}});
  GANTRY_TRY(process);
  const int status = process->wait();

  std::string text(kMaxLogBytes, '\0');
  text.resize(std::max<ssize_t>(0, pread(log.get(), text.data(), text.size(), 0)));
  if (status == 0) return text;
  if (status == kCannotRun || status == kNotFound) {
    return error(Code::kFailedPrecondition, "the host device needs g++ 12 or later, as `c++` in PATH: {}",
                 text);
  }
  if (status != EXIT_FAILURE) return error(Code::kInternal, "c++ {}\n{}", describe_exit(status), text);
  return Status(Code::kInvalidArgument, text);
}

}  // namespace gantry::compile

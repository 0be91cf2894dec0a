#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "server/daemon/daemon.h"
#include "server/loop/log.h"

namespace {

void prepare_process() {
  // A closed standard stream would lend its number to a socket, which then gets log lines.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  std::signal(SIGPIPE, SIG_IGN);
  umask(S_IRWXG | S_IRWXO);
  // Each client and each segment of memory takes descriptors.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

int main(int argc, char** argv) try {
  const auto parsed = gantry::daemon::parse_flags(argc, argv);
  const auto* flags = std::get_if<gantry::daemon::Flags>(&parsed);
  if (flags == nullptr) return *std::get_if<int>(&parsed);
  if (flags->exit_with_parent) prctl(PR_SET_PDEATHSIG, SIGTERM);
  prepare_process();
  const gantry::Status status = gantry::daemon::run(*flags);
  if (!status.ok()) gantry::log::write(gantry::log::Level::kError, status.message());
  return status.ok() ? 0 : 1;
} catch (const std::exception& problem) {
  std::fprintf(stderr, "gantryd: %s\n", problem.what());
  return 1;
}

#include "bench/peer.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <sstream>

#include "common/errors.h"

namespace gantry::bench {

Result<Peer> Peer::start(const std::vector<std::string>& command) {
  auto ends = socket_pair();
  GANTRY_TRY(ends);
  const int theirs = ends->second.get();
  auto process = Process::spawn(command, {.descriptors = {{theirs, STDIN_FILENO}, {theirs, STDOUT_FILENO}}});
  GANTRY_TRY(process);
  return Peer(command.front(), std::move(ends->first), std::move(process).value());
}

std::vector<std::string> Peer::in_role(const std::string& role, const std::vector<std::string>& arguments) {
  std::vector<std::string> command{beside_this_program("gantry-bench"), "--role", role};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

Status Peer::say(const std::string& line) {
  const std::string whole = line + '\n';
  if (send(socket_.get(), whole.data(), whole.size(), MSG_NOSIGNAL) < 0)
    return system_error("write to " + name_);
  return {};
}

Result<std::string> Peer::hear(TimePoint deadline) {
  while (unheard_.find('\n') == std::string::npos) {
    std::array<pollfd, 1> socket{{{socket_.get(), POLLIN, 0}}};
    poll_until(socket, deadline);
    if (socket[0].revents == 0) {
      if (Clock::now() < deadline) continue;
      return error(Code::kDeadlineExceeded, "{} does not answer in time", name_);
    }
    std::array<char, 16384> bytes{};
    const ssize_t count = read(socket_.get(), bytes.data(), bytes.size());
    if (count <= 0) return error(Code::kUnavailable, "{} {}", name_, describe_exit(process_.wait()));
    unheard_.append(bytes.data(), count);
  }
  std::string line = unheard_.substr(0, unheard_.find('\n'));
  unheard_.erase(0, line.size() + 1);
  return line;
}

Result<Timing> Peer::hear_timing(TimePoint deadline) {
  const auto line = hear(deadline);
  GANTRY_TRY(line);
  Timing timing;
  std::istringstream words(*line);
  if (words >> timing.name >> timing.samples >> timing.median_us >> timing.p99_us >> timing.max_us >>
      timing.issue_us)
    return timing;
  return error(Code::kFailedPrecondition, "{}", *line);
}

void print_line(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

void print_timing(const Timing& timing) {
  print_line(fmt::format("{} {} {} {} {} {}", timing.name, timing.samples, timing.median_us, timing.p99_us,
                         timing.max_us, timing.issue_us));
}

}  // namespace gantry::bench

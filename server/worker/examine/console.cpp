#include "server/worker/examine/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <utility>
#include <vector>

namespace gantry::worker::console {
namespace {

constexpr std::size_t kMostPrinted = 64 << 10;
constexpr std::size_t kLongestAssertion = 64 << 10;

struct Kept {
  std::optional<Assertion> find_assertion(std::optional<std::thread::id> thread) const {
    for (const auto& [reporter, assertion] : assertions) {
      if (reporter == thread.value_or(reporter)) return assertion;
    }
    return std::nullopt;
  }

  std::mutex mutex;
  bool keeping = false;
  std::string printed;
  std::size_t left_out = 0;
  std::string error_line;                                         // What has come of stderr's next line.
  std::vector<std::pair<std::thread::id, Assertion>> assertions;  // The first of each thread, in order.
};

// It is never destroyed, since other threads print until the process is gone.
Kept& kept_output() {
  static auto* const kept = new Kept;
  return *kept;
}

ssize_t pass_on(int descriptor, std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = write(descriptor, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) break;
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return static_cast<ssize_t>(text.size());
}

ssize_t on_stdout(void* /*cookie*/, const char* bytes, std::size_t size) {
  Kept& kept = kept_output();
  std::unique_lock lock(kept.mutex);
  if (!kept.keeping) {
    lock.unlock();
    return pass_on(STDOUT_FILENO, {bytes, size});
  }
  const std::size_t fitting = std::min(size, kMostPrinted - kept.printed.size());
  kept.printed.append(bytes, fitting);
  kept.left_out += size - fitting;
  return static_cast<ssize_t>(size);
}

ssize_t on_stderr(void* /*cookie*/, const char* bytes, std::size_t size) {
  Kept& kept = kept_output();
  std::unique_lock lock(kept.mutex);
  const std::thread::id thread = std::this_thread::get_id();
  for (const char c : std::string_view(bytes, size)) {
    if (c != '\n' && kept.error_line.size() < kLongestAssertion) kept.error_line += c;
    if (c != '\n') continue;
    auto assertion = parse_assertion(std::exchange(kept.error_line, {}));
    if (assertion && !kept.find_assertion(thread))
      kept.assertions.emplace_back(thread, std::move(*assertion));
  }
  lock.unlock();
  return pass_on(STDERR_FILENO, {bytes, size});
}

// The stream has no buffer, so that what a kernel prints just before it crashes is not left there.
void replace(std::FILE*& stream, cookie_write_function_t* on_write) {
  std::FILE* made =
      fopencookie(nullptr, "w", {.read = nullptr, .write = on_write, .seek = nullptr, .close = nullptr});
  if (made != nullptr && std::setvbuf(made, nullptr, _IONBF, 0) == 0) stream = made;
}

// Takes the `mark` that lies `at` that place off the text, with all that follows it, and gives what followed.
std::optional<std::string> cut_at(std::string_view& text, std::size_t at, std::string_view mark) {
  if (at == std::string_view::npos) return std::nullopt;
  return std::string(std::exchange(text, text.substr(0, at)).substr(at + mark.size()));
}

}  // namespace

void install() {
  replace(stdout, on_stdout);
  replace(stderr, on_stderr);
}

void start_keeping() {
  Kept& kept = kept_output();
  const std::lock_guard lock(kept.mutex);
  kept.keeping = true;
}

std::string take_printed() {
  Kept& kept = kept_output();
  const std::lock_guard lock(kept.mutex);
  kept.keeping = false;
  if (kept.left_out > 0)
    kept.printed += fmt::format("\n(and {} more bytes)\n", std::exchange(kept.left_out, 0));
  return std::exchange(kept.printed, {});
}

// The driver writes "FILE:LINE: FUNCTION: block: [0,0,0], thread: [0,0,0] Assertion `CONDITION` failed.", and
// the C library "PROGRAM: FILE:LINE: FUNCTION: Assertion `CONDITION' failed."
std::optional<Assertion> parse_assertion(std::string_view line) {
  constexpr std::string_view kCondition = " Assertion `";
  constexpr std::string_view kEnd = "` failed.";
  if (!line.ends_with(kEnd.substr(1))) return std::nullopt;
  line = line.substr(0, line.size() - std::min(line.size(), kEnd.size()));
  const auto condition = cut_at(line, line.find(kCondition), kCondition);
  if (!condition) return std::nullopt;
  const auto thread = cut_at(line, line.rfind(": block: ["), ": ");
  if (!thread) {
    if (const std::size_t program = line.find(": "); program != std::string_view::npos)
      line.remove_prefix(program + 2);
    if (line.ends_with(':')) line.remove_suffix(1);
  }
  for (std::size_t colon = line.find(':'); colon != std::string_view::npos;
       colon = line.find(':', colon + 1)) {
    const std::size_t end = line.find_first_not_of("0123456789", colon + 1);
    if (end == colon + 1 || end == std::string_view::npos || line.substr(end, 2) != ": ") continue;
    return Assertion{std::string(line.substr(0, colon)), std::string(line.substr(colon + 1, end - colon - 1)),
                     std::string(line.substr(end + 2)), thread.value_or(""), *condition};
  }
  return std::nullopt;
}

std::optional<Assertion> first_assertion(std::optional<std::thread::id> thread) {
  Kept& kept = kept_output();
  const std::lock_guard lock(kept.mutex);
  return kept.find_assertion(thread);
}

}  // namespace gantry::worker::console

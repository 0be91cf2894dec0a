// A daemon whose disk cache outlives it, and the `gantry` command beside it.
#pragma once

#include "tests/support/daemon_fixture.h"
#include "tests/support/kernels.h"

namespace gantry::testing {

// Writes its constant.
inline KernelSpec mark_spec() {
  return {.code = "__global__ void mark(int* out) { *out = VALUE; }",
          .entry = "mark",
          .params = {"ptr out", "const i32 VALUE"}};
}

// A program, with its output kept in files.
class Command {
 public:
  explicit Command(const std::vector<std::string>& arguments);

  // Waits for it.
  int exit_status();
  void kill(int signal) const { process_.kill(signal); }
  // What it has printed so far.
  std::string out() const { return must(read_file(folder_.path() / "out")); }
  std::string errors() const { return must(read_file(folder_.path() / "errors")); }

 private:
  TemporaryFolder folder_ = must(TemporaryFolder::create());
  Process process_;
  int exit_status_ = 0;
};

// How often `part` is in `text`.
std::size_t occurrences(std::string_view text, std::string_view part);

class CacheTest : public DaemonTest {
 protected:
  // Stops the daemon, if it runs, and starts another on the same cache.
  void restart(std::vector<std::string> flags = {});
  std::filesystem::path cache() const { return path("cache"); }
  std::vector<std::filesystem::path> cache_files() const;

  std::filesystem::path path(const std::string& name) const { return scratch_.path() / name; }
  std::string save(const std::string& name, std::string_view text) const;

  // Starts `gantry` against the daemon.
  Command gantry(std::vector<std::string> arguments);
  // Runs it, and gives what it printed. It must succeed.
  std::string output_of(const std::vector<std::string>& arguments);
  // Launches mark_spec() from a new client, and checks what it wrote.
  Resolution mark(int value);

 private:
  TemporaryFolder scratch_ = must(TemporaryFolder::create());
  bool started_ = false;
};

}  // namespace gantry::testing

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_CACHE_SUITE(name)                       \
  class name : public ::gantry::testing::CacheTest {}; \
  INSTANTIATE_TEST_SUITE_P(, name, ::gantry::testing::each_device(), ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

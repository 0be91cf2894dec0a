#include "tests/cache/cache_fixture.h"

#include <fcntl.h>

#include "common/descriptor.h"

namespace gantry::testing {

Command::Command(const std::vector<std::string>& arguments) {
  const auto create = [&](const char* name) {
    return Descriptor(open((folder_.path() / name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  };
  const Descriptor out = create("out");
  const Descriptor errors = create("errors");
  process_ = must(Process::spawn(arguments, {.descriptors = {{out.get(), 1}, {errors.get(), 2}}}));
}

int Command::exit_status() {
  if (process_.pid() != 0) exit_status_ = process_.wait();
  return exit_status_;
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void CacheTest::restart(std::vector<std::string> flags) {
  if (std::exchange(started_, true)) {
    EXPECT_EQ(daemon().stop(), 0);
  }
  flags.insert(flags.begin(), {"--no-standby", "--cache-dir", cache()});
  start(flags);
}

std::vector<std::filesystem::path> CacheTest::cache_files() const {
  std::error_code absent;
  return {std::filesystem::directory_iterator(cache(), absent), std::filesystem::directory_iterator()};
}

std::string CacheTest::save(const std::string& name, std::string_view text) const {
  EXPECT_OK(write_file(path(name), text));
  return path(name);
}

Command CacheTest::gantry(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   {beside_this_program("gantry"), "--runtime-dir", options().runtime_dir});
  return Command(arguments);
}

std::string CacheTest::output_of(const std::vector<std::string>& arguments) {
  Command command = gantry(arguments);
  EXPECT_EQ(command.exit_status(), 0) << command.out() << command.errors();
  return command.out();
}

Resolution CacheTest::mark(int value) {
  Client client = connect();
  const auto out = must(client.buffer<int>(1));
  const Resolution resolved = launch(client, must(client.kernel(mark_spec())), out, value).resolved;
  EXPECT_EQ(contents(client, out), std::vector{value});
  return resolved;
}

}  // namespace gantry::testing

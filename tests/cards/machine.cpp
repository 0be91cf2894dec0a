#include "tests/cards/machine.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "common/descriptor.h"

namespace gantry::stand_in {

Machine::Machine(const Options& options) {
  const auto library = beside_this_program("libstand-in-driver.so");
  std::filesystem::create_symlink(library, folder_.path() / "libcuda.so.1");
  // This process read LD_LIBRARY_PATH when it started. It finds a loaded library by its soname instead.
  if (dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) throw std::runtime_error(dlerror());
  const char* before = std::getenv("LD_LIBRARY_PATH");
  library_path_before_ = before != nullptr ? before : "";
  const std::string rest = library_path_before_.empty() ? "" : ":" + library_path_before_;
  setenv("LD_LIBRARY_PATH", (folder_.path().string() + rest).c_str(), 1);
  setenv(kCardVariable, options.card.id, 1);
  setenv(kModeVariable, options.mode.c_str(), 1);
  setenv(kCudaVariable, std::to_string(options.cuda).c_str(), 1);
  setenv(kFolderVariable, folder_.path().c_str(), 1);
}

Machine::~Machine() {
  if (daemon_) {
    EXPECT_EQ(daemon_->stop(), 0);
    if (::testing::Test::HasFailure() || std::uncaught_exceptions() > 0)
      std::cerr << "The daemon's log:\n" << daemon_->log();
  }
  setenv("LD_LIBRARY_PATH", library_path_before_.c_str(), 1);
}

detail::LocalDaemon& Machine::start(const std::vector<std::string>& flags, const std::string& device) {
  return daemon_.emplace(must(detail::LocalDaemon::start(device, flags)));
}

std::string Machine::gantry(const std::vector<std::string>& arguments, int exit_status) const {
  std::vector<std::string> command{
      beside_this_program("gantry"), "--runtime-dir",
      daemon_ ? daemon_->options().runtime_dir : (folder_.path() / "run").string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const auto path = folder_.path() / "printed";
  const Descriptor output(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  const int ended = must(Process::spawn(command, {.descriptors = {{output.get(), STDOUT_FILENO}}})).wait();
  std::string printed = must(read_file(path));
  EXPECT_EQ(ended, exit_status) << printed;
  return printed;
}

nlohmann::json Machine::doctor(const std::string& device, int exit_status) const {
  return nlohmann::json::parse(gantry({"doctor", "--json", "--device", device}, exit_status));
}

// The file is replaced whole, since a worker may read it at any time.
void Machine::take_memory(std::uint64_t bytes) const {
  const auto draft = folder_.path() / "draft";
  ASSERT_OK(write_file(draft, std::to_string(bytes)));
  std::filesystem::rename(draft, folder_.path() / kTakenFile);
}

std::size_t Machine::context_attempts() const {
  return std::filesystem::file_size(folder_.path() / kContextsFile);
}

std::string Machine::limits_set() const { return must(read_file(folder_.path() / kLimitsFile)); }

std::size_t Machine::module_changes(char change) const {
  return std::ranges::count(must(read_file(folder_.path() / kModulesFile)), change);
}

}  // namespace gantry::stand_in

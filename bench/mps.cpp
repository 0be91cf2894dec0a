#include "bench/mps.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "common/clock.h"
#include "common/descriptor.h"
#include "common/errors.h"

namespace gantry::bench {
namespace {

// False if it has not happened in ten seconds.
template <typename Condition>
bool happens(Condition condition) {
  for (const TimePoint end = Clock::now() + std::chrono::seconds(10); Clock::now() < end;) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace

Result<Mps> Mps::start() {
  auto folder = TemporaryFolder::create();
  GANTRY_TRY(folder);
  Mps mps(std::move(folder).value());
  const auto log_path = mps.folder_.path() / "output";
  const Descriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  auto control = Process::spawn(mps.wrap({"nvidia-cuda-mps-control", "-f"}),
                                {.descriptors = {{log.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}}});
  GANTRY_TRY(control);
  mps.control_ = std::move(control).value();
  const auto listening = [&] { return std::filesystem::exists(mps.folder_.path() / "control"); };
  if (happens([&] { return listening() || !mps.control_.running(); }) && listening()) return mps;
  const auto output = read_file(log_path);
  return error(Code::kUnavailable, "MPS does not start: {}",
               output.ok() ? *output : output.status().message());
}

// Killing the control daemon would leave its server behind.
Mps::~Mps() {
  if (control_.pid() == 0 || !control_.running()) return;
  const auto request = Process::spawn(wrap({"sh", "-c", "echo quit | nvidia-cuda-mps-control >&2"}));
  happens([&] { return !control_.running(); });
}

std::vector<std::string> Mps::wrap(const std::vector<std::string>& command) const {
  std::vector<std::string> wrapped{"env", "CUDA_MPS_PIPE_DIRECTORY=" + folder_.path().string(),
                                   "CUDA_MPS_LOG_DIRECTORY=" + folder_.path().string()};
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  return wrapped;
}

}  // namespace gantry::bench

#include "bench/soak/deaths.h"

#include <sstream>

#include "common/errors.h"

namespace gantry::soak {

Result<Deaths> read_deaths(const std::string& log) {
  Deaths deaths;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    if (has("faults alone")) ++deaths.culprits;
    if (has("cannot move to") && has("isolated domain")) ++deaths.dropped;
    if (!has("clients in flight")) continue;
    if (has("SIGKILL")) {
      ++deaths.killed;
    } else if (has("time limit")) {
      ++deaths.overran;
    } else if (has("called __trap()") || has("CUDA_ERROR_LAUNCH_FAILED") ||
               has("CUDA_ERROR_ILLEGAL_INSTRUCTION")) {
      ++deaths.trapped;
    } else {
      return error(Code::kInternal, "a worker died of something that the soak did not do: {}", line);
    }
  }
  return deaths;
}

}  // namespace gantry::soak

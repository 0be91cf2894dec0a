#include "bench/direct/direct.h"

namespace gantry::bench {

Result<std::unique_ptr<Direct>> Direct::open(const std::string& /*target*/,
                                             const std::string& /*cache_folder*/) {
  return Status(Code::kFailedPrecondition, "gantry-bench was built without a CUDA toolkit");
}

}  // namespace gantry::bench

// Takes NVRTC's place in a build without a CUDA toolkit.
#include "server/compile/nvrtc/nvrtc_compiler.h"

namespace gantry::compile {
namespace {

Status unimplemented() {
  return {Code::kUnimplemented, "this build compiles only for the host device; rebuild with a CUDA toolkit"};
}

}  // namespace

Result<protocol::Image> compile_for_gpu(const Unit&) { return unimplemented(); }
Result<std::string> gpu_compiler_version(std::string_view) { return unimplemented(); }
Result<std::vector<std::filesystem::path>> gpu_compiler_folders() { return unimplemented(); }

}  // namespace gantry::compile

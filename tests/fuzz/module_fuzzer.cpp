// The input is a kernel's code, which the supervisor examines before any confined process has.
#include "common/module/cubin.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace gantry;
  using testing::require;
  const std::string_view code(data, size);
  const Status status = module::check_target(code, "sm_90");
  require(
      status.ok() || status.code() == Code::kInvalidArgument || status.code() == Code::kFailedPrecondition,
      "a module is taken, or refused for itself or its target");
  if (!status.ok() || module::kind_of(code) != module::CodeKind::kCubin) return 0;
  const auto cubin = module::Cubin::read(code).value();
  for (const std::string& kernel : cubin.kernels()) {
    require(code.find(kernel) != std::string_view::npos, "a kernel's name is in the file");
    static_cast<void>(cubin.param_sizes(kernel));
  }
  return 0;
}

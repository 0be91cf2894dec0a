#include "server/compile/host/headers.h"

#include <array>

#include "common/errors.h"

namespace gantry::compile {
namespace {

// The prelude already has what a kernel takes from these.
constexpr auto kInPrelude =
    std::to_array<std::string_view>({"cmath", "math.h", "cuda.h", "cuda_runtime.h", "cuda_runtime_api.h",
                                     "device_launch_parameters.h", "vector_functions.h", "vector_types.h"});

// They are files, so that a toolkit installed among the system's headers is never read.
constexpr auto kNeedGpu = std::to_array<std::string_view>(
    {"cooperative_groups.h", "cooperative_groups/reduce.h", "cub/cub.cuh", "cuda/atomic", "cuda/barrier",
     "cuda/pipeline", "cuda/ptx", "cuda_fp8.h", "cuda_pipeline.h", "curand_kernel.h", "mma.h"});

Status write_header(const std::filesystem::path& path, std::string_view text) {
  std::error_code problem;
  std::filesystem::create_directories(path.parent_path(), problem);
  if (problem) return system_error("make a folder for headers", problem.value());
  return write_file(path, text);
}

}  // namespace

Status write_headers(const Unit& unit) {
  const std::filesystem::path own = unit.scratch / kOwnHeaders;
  for (const EmbeddedFile& file : host_headers()) GANTRY_TRY(write_header(own / file.name, file.text));
  for (const std::string_view name : kInPrelude) GANTRY_TRY(write_header(own / name, ""));
  for (const std::string_view name : kNeedGpu) {
    GANTRY_TRY(write_header(
        own / name,
        fmt::format("#error \"{} needs the cuda device; guard it with #ifdef __CUDA_ARCH__\"\n", name)));
  }
  for (const auto& [name, text] : unit.headers) {
    GANTRY_TRY(write_header(unit.scratch / kUserHeaders / name, text));
  }
  return {};
}

}  // namespace gantry::compile

#include "client/job/files.h"

#include <array>
#include <fstream>

#include "client/job/parse.h"
#include "common/errors.h"
#include "common/module/bundle.h"
#include "common/module/code.h"

namespace gantry::job {
namespace {

Result<std::string> read_limited(const std::filesystem::path& path, std::size_t limit,
                                 std::string_view limit_name) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 64 << 10> block{};
  while (file && bytes.size() <= limit)
    bytes.append(block.data(), file.read(block.data(), block.size()).gcount());
  if (bytes.size() > limit) {
    return error(Code::kResourceExhausted, "{}: larger than {} bytes, {}", path.string(), limit, limit_name);
  }
  if (file.eof()) return bytes;
  const int number = errno;
  const Status failure = system_error("read " + path.string(), number);
  return failure.code() == Code::kInternal ? Status(Code::kInvalidArgument, failure.message()) : failure;
}

}  // namespace

Result<Job> load_job(const std::filesystem::path& path, std::size_t max_bytes) {
  const auto text = read_limited(path, max_bytes, "the limit for a job file; raise it with --max-job-bytes");
  GANTRY_TRY(text);
  auto job = parse_job(*text);
  GANTRY_TRY(within(path.string(), job.status()));
  for (auto& [name, kernel] : job->kernels) {
    if (kernel.source) kernel.source = path.parent_path() / *kernel.source;
  }
  return job;
}

Result<std::string> read_source_file(const std::filesystem::path& path) {
  return read_limited(path, kMaxSourceBytes, "the limit for a kernel's source");
}

Result<KernelSpec> load_kernel(const KernelDefinition& kernel) {
  KernelSpec spec = kernel.spec;
  if (!kernel.source) return spec;
  auto code = read_source_file(*kernel.source);
  GANTRY_TRY(code);
  spec.code = std::move(*code);
  GANTRY_TRY(module::check_file_name(spec.code, spec.file));
  if (spec.params.empty() && module::kind_of(spec.code) == module::CodeKind::kBundle) {
    const auto bundle = module::read_bundle(spec.code);
    GANTRY_TRY(bundle);
    spec.params.assign(bundle->manifest.params().begin(), bundle->manifest.params().end());
  }
  return spec;
}

}  // namespace gantry::job

#include "client/job/files.h"

#include <array>
#include <fstream>

#include "client/job/parse.h"
#include "common/errors.h"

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

Result<KernelSpec> load_kernel(const KernelDefinition& kernel) {
  KernelSpec spec = kernel.spec;
  if (!kernel.source) return spec;
  const std::filesystem::path extension = kernel.source->extension();
  if (extension == ".ptx" || extension == ".cubin" || extension == ".fatbin") {
    return error(Code::kUnimplemented, "{} is a compiled module; only CUDA C++ source is supported",
                 spec.file);
  }
  auto code = read_limited(*kernel.source, kMaxSourceBytes, "the limit for a kernel's source");
  GANTRY_TRY(code);
  spec.code = std::move(*code);
  return spec;
}

}  // namespace gantry::job

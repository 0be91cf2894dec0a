// The files of a job: its own, and its kernels' sources. Each is read up to a limit, and may be a pipe.
#pragma once

#include <cstddef>
#include <filesystem>

#include "client/job/job.h"
#include "client/src/kernel_message.h"
#include "gantry/status.h"

namespace gantry::job {

inline constexpr std::size_t kDefaultMaxJobBytes = 64 << 20;
using detail::kMaxSourceBytes;

Result<std::string> read_job_file(const std::filesystem::path& path, std::size_t max_bytes);
// Parses a job file, and makes its sources relative to its folder. An error names the file.
Result<Job> load_job(const std::filesystem::path& path, std::size_t max_bytes = kDefaultMaxJobBytes);

// Makes the paths of a job's sources, include folders and tensor files start from this folder.
void resolve_paths(Job& job, const std::filesystem::path& folder);

Result<std::string> read_source_file(const std::filesystem::path& path);

// Gives the kernel as the daemon takes it, with its source file and headers read, and a bundle's parameters.
Result<detail::DescribedKernel> load_kernel(const KernelDefinition& kernel);

}  // namespace gantry::job

#include "client/job/files.h"

#include "client/job/fields.h"
#include "common/errors.h"
#include "common/module/code.h"

namespace gantry::job {
namespace {

Status add_header_tree(const HeaderTree& tree, const std::filesystem::path& folder,
                       v1::KernelDefinition& kernel) {
  std::size_t bytes = kernel.code().size();
  for (const auto& [name, file] : tree.files) {
    auto text = detail::read_limited(folder / file, kMaxSourceBytes - std::min(bytes, kMaxSourceBytes),
                                     "which is what the limit for a kernel's source and headers leaves");
    GANTRY_TRY(text);
    bytes += text->size();
    (*kernel.mutable_headers())[name] = std::move(*text);
  }
  kernel.mutable_include_dirs()->Add(tree.include_dirs.begin(), tree.include_dirs.end());
  kernel.set_source_dir(tree.source_dir);
  return {};
}

}  // namespace

Result<std::string> read_job_file(const std::filesystem::path& path, std::size_t max_bytes) {
  return detail::read_limited(path, max_bytes, "the limit for a job file; raise it with --max-job-bytes");
}

Result<Job> load_job(const std::filesystem::path& path, std::size_t max_bytes) {
  const auto text = read_job_file(path, max_bytes);
  GANTRY_TRY(text);
  auto job = parse_job(*text);
  GANTRY_TRY(within(path.string(), job.status()));
  resolve_paths(*job, path.parent_path());
  return job;
}

void resolve_paths(Job& job, const std::filesystem::path& folder) {
  for (auto& [name, kernel] : job.kernels) {
    if (kernel.source) kernel.source = folder / *kernel.source;
    kernel.folder = folder;
  }
  for (auto& [name, buffer] : job.buffers) {
    if (buffer.file) buffer.file = folder / *buffer.file;
  }
}

Result<std::string> read_source_file(const std::filesystem::path& path) {
  return detail::read_limited(path, kMaxSourceBytes, "the limit for a kernel's source");
}

Result<detail::DescribedKernel> load_kernel(const KernelDefinition& kernel) {
  KernelSpec spec = kernel.spec;
  if (kernel.source) spec.source = *kernel.source;
  if (kernel.source && spec.source.empty()) return invalid("the path of the source is empty");
  // The library searches for no headers around code that has no file.
  if (kernel.header_tree && kernel.source)
    GANTRY_TRY(move_into(spec.code, read_source_file(std::exchange(spec.source, {}))));
  for (std::string& folder : spec.include_dirs) folder = kernel.folder / folder;
  const auto folders = detail::take_include_options(spec.options, kernel.folder);
  GANTRY_TRY(folders);
  spec.include_dirs.insert(spec.include_dirs.end(), folders->begin(), folders->end());
  for (const auto& [name, fields] : kernel.variables) {
    const auto value = lay_out(fields, [](const Pointer& /*pointer*/) -> Result<BufferView> {
      return invalid("a variable cannot hold a buffer's address; pass the buffer as an argument");
    });
    GANTRY_TRY(within(fmt::format("variable '{}'", name), value.status()));
    spec.variables[name] = value->bytes();
  }
  auto described = detail::describe(std::move(spec));
  if (described.ok() && kernel.source)
    GANTRY_TRY(module::check_file_name(described->definition.code(), described->definition.file()));
  if (described.ok() && kernel.header_tree)
    GANTRY_TRY(add_header_tree(*kernel.header_tree, kernel.folder, described->definition));
  return described;
}

}  // namespace gantry::job

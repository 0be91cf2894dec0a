// Client::save_job(): a batch, with its kernels and buffers, as a job file and a folder of side files.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/handle_numbers.h"
#include "client/src/holdings.h"
#include "client/src/job_contents.h"
#include "client/src/job_items.h"
#include "client/src/kernel_message.h"
#include "client/src/side_files.h"
#include "common/json_text.h"
#include "common/messages.h"
#include "common/module/code.h"
#include "common/text.h"

namespace gantry {
namespace detail {
namespace {

// Gives the name that is wanted, or if that is taken, "NAME#2" and so on.
std::string claim_name(std::set<std::string>& taken, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}#{}", wanted, number);
  return name;
}

const std::string& shown_name(const v1::KernelDefinition& kernel) {
  return kernel.name().empty() ? kernel.entry() : kernel.name();
}

// Errors call source by its file's name, so that name stays. Kernels that share a module share its file.
std::string code_file_name(const v1::KernelDefinition& kernel) {
  constexpr std::array kEndings{".cu", ".ptx", ".cubin", ".fatbin", ".tilebc", ".bundle"};
  static_assert(static_cast<std::size_t>(module::CodeKind::kBundle) == kEndings.size() - 1);
  const module::CodeKind kind = module::kind_of(kernel.code());
  if (!kernel.file().empty()) return kernel.file();
  return (kind == module::CodeKind::kSource ? shown_name(kernel) : "module") +
         kEndings.at(static_cast<std::size_t>(kind));
}

// Gives a kernel as the job defines it, and adds its code and headers to the side files.
Result<JobJson> to_job_kernel(const v1::KernelDefinition& kernel, SideFiles& files) {
  const auto listed = [](const auto& texts) {
    return JobJson(std::vector<std::string>(texts.begin(), texts.end()));
  };
  const auto by_name = [](const auto& map) {
    return std::map<std::string, std::string>(map.begin(), map.end());
  };
  const auto source = files.add(code_file_name(kernel), kernel.code());
  GANTRY_TRY(source);
  JobJson saved{{"source", *source}, {"entry", kernel.entry()}, {"params", listed(kernel.params())}};
  if (!kernel.dynamic().empty()) saved["dynamic"] = listed(kernel.dynamic());
  if (!kernel.options().empty()) saved["options"] = listed(kernel.options());
  if (kernel.compiler() != v1::COMPILER_UNSPECIFIED)
    saved["compiler"] = kernel.compiler() == v1::COMPILER_NVCC ? "nvcc" : "nvrtc";
  for (const auto& [key, is_set] : {std::pair{"orders_itself", kernel.orders_itself()},
                                    {"keep_restrict", kernel.keep_restrict()},
                                    {"cap_variants", kernel.cap_variants()},
                                    {"insert_wait", kernel.insert_wait()},
                                    {"no_replay", kernel.no_replay()}}) {
    if (is_set) saved[key] = true;
  }
  for (const auto& [name, value] : by_name(kernel.variables()))
    saved["variables"][name] = {{"type", "u8"}, {"values", to_job_bytes(bytes_of(value))}};
  if (module::kind_of(kernel.code()) != module::CodeKind::kSource && kernel.headers().empty()) return saved;

  // Even an empty tree keeps the kernel from finding the headers of the job's other kernels.
  JobJson tree{{"files", JobJson::object()}};
  for (const auto& [name, text] : by_name(kernel.headers()))
    GANTRY_TRY(move_into(tree["files"][name], files.add(name, text)));
  if (!kernel.include_dirs().empty()) tree["include_dirs"] = listed(kernel.include_dirs());
  if (!kernel.source_dir().empty()) tree["source_dir"] = kernel.source_dir();
  saved["header_tree"] = std::move(tree);
  return saved;
}

// A job while it is put together. Kernels and buffers are named as they are met.
class JobDraft {
 public:
  JobDraft(Client& client, SideFiles& files)
      : client_(client), state_(*Access::state(client)), files_(files) {}

  // Gives the text of the job file, and writes the side files.
  Result<std::string> write(std::span<const std::byte> batch) {
    const JobNames names{std::bind_front(&JobDraft::kernel, this), std::bind_front(&JobDraft::buffer, this)};
    const auto items = to_job_items(batch, names);
    GANTRY_TRY(items);
    const auto fills = fills_of_tables();
    GANTRY_TRY(fills);
    const auto set_up = to_job_items(fills->bytes(), names);
    GANTRY_TRY(set_up);
    JobJson job;
    const ConnectOptions& options = state_.options();
    if (options.check) job["check"] = true;
    if (options.allow_nan) job["allow_nan"] = true;
    if (options.high_priority) job["high_priority"] = true;
    if (options.on_miss == OnMiss::kFallback) job["on_miss"] = "fallback";
    job["kernels"] = saved_kernels_;
    GANTRY_TRY(move_into(job["buffers"], save_buffers()));
    if (!set_up->empty()) job["steps"].push_back({{"batch", *set_up}, {"name", "addresses"}, {"weight", 0}});
    job["steps"].push_back(JobJson{{"batch", *items}});
    const auto tree = parse_json(job.dump());
    GANTRY_TRY(tree);
    return to_file_text(*tree);
  }

 private:
  Result<const JobKernel*> kernel(std::uint64_t handle) {
    GANTRY_TRY(kernel_numbers_.renumber(handle));
    return &kernels_[handle - 1];
  }

  Result<const JobBuffer*> buffer(std::uint64_t handle) {
    GANTRY_TRY(buffer_numbers_.renumber(handle));
    return &buffers_[handle - 1];
  }

  Status add_kernel(std::uint64_t handle) {
    const auto definition = held_kernel(state_, handle);
    GANTRY_TRY(definition);
    JobKernel named{claim_name(kernel_names_, shown_name(**definition))};
    GANTRY_TRY(move_into(named.signature, signature_of(**definition)));
    GANTRY_TRY(move_into(saved_kernels_[named.name], to_job_kernel(**definition, files_)));
    kernels_.push_back(std::move(named));
    return {};
  }

  // A published buffer is saved whole, as bytes, since a kernel may reach any of its tensors.
  Status add_buffer(std::uint64_t handle) {
    const auto held = held_buffer(state_, handle);
    GANTRY_TRY(held);
    GANTRY_TRY(state_.ensure_usable(handle));
    auto [name, type] = held->label;
    if (held->published) name = held->published->name();
    if (name.empty()) name = fmt::format("buffer{}", buffers_.size());
    if (!type || held->size % size_of(*type) != 0) type = ScalarType::kU8;
    buffers_.push_back({claim_name(buffer_names_, name), *type, held->size});
    return {};
  }

  // The job's buffers lie elsewhere, so it must store again the addresses that earlier batches stored in
  // them. Their targets join the job, and may hold addresses themselves.
  Result<wire::BatchWriter> fills_of_tables() {
    const auto tables = number_reachable_buffers(state_, buffer_numbers_);
    GANTRY_TRY(tables);
    const std::vector<std::uint64_t>& handles = buffer_numbers_.handles();
    wire::BatchWriter fills;
    for (std::size_t i = 0; i < handles.size(); ++i) {
      const StoredAddresses& stored = (*tables)[i];
      std::vector<wire::Place> run;
      for (const auto& [offset, target] : stored) {
        run.push_back({handles[target.buffer - 1], target.offset});
        const std::uint64_t end = offset + sizeof(std::uint64_t);
        if (stored.contains(end)) continue;
        std::ranges::copy(
            run,
            fills.add_addresses({handles[i], end - run.size() * sizeof(std::uint64_t)}, run.size()).begin());
        run.clear();
      }
    }
    return fills;
  }

  // Gives each buffer's definition, and saves the contents of those that hold more than zeros.
  Result<JobJson> save_buffers() {
    const std::vector<std::uint64_t>& handles = buffer_numbers_.handles();
    JobContents contents(files_, buffers_);
    const auto read_all = [&]() -> Status {
      for (std::size_t i = 0; i < buffers_.size(); ++i) {
        GANTRY_TRY(read_in_pieces(client_, handles[i],
                                  std::bind_front(&JobContents::add, &contents, buffers_[i]),
                                  fmt::format("buffer '{}'", printable(buffers_[i].name))));
      }
      return {};
    };
    GANTRY_TRY(read_one_generation(client_, handles, read_all));
    GANTRY_TRY(contents.commit());
    JobJson definitions = JobJson::object();
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const auto& [name, type, size] = buffers_[i];
      const auto file = contents.path_of(buffers_[i]);
      JobJson saved{{"type", to_string(type)}};
      saved.update(file ? JobJson{{"file", *file}, {"tensor", name}}
                        : JobJson{{"count", size / size_of(type)}});
      if (state_.host_buffer(handles[i])) saved["host"] = true;
      definitions[name] = std::move(saved);
    }
    return definitions;
  }

  Client& client_;
  ClientState& state_;
  SideFiles& files_;
  HandleNumbers kernel_numbers_{std::bind_front(&JobDraft::add_kernel, this)};
  HandleNumbers buffer_numbers_{std::bind_front(&JobDraft::add_buffer, this)};
  // These two are in the order of the numbers, and their elements never move.
  std::deque<JobKernel> kernels_;
  std::deque<JobBuffer> buffers_;
  JobJson saved_kernels_ = JobJson::object();
  std::set<std::string> kernel_names_;
  // The safetensors format keeps this name for itself.
  std::set<std::string> buffer_names_{"__metadata__"};
};

}  // namespace
}  // namespace detail

Status Client::save_job(const std::string& path, const Batch& batch) {
  const auto& state = detail::Access::state(batch);
  if (state) GANTRY_TRY(state->mistake);
  const std::filesystem::path file(path);
  if (std::error_code ignored;
      !file.has_filename() || (exists(file, ignored) && !is_regular_file(file, ignored)))
    return invalid("'{}' is not a plain file, and a job needs one, with a folder beside it", printable(path));
  if (!is_utf8(file.filename())) return invalid("the name of a job file must be UTF-8");
  auto output = OutputFile::create(file);
  GANTRY_TRY(output);
  detail::SideFiles files(file);
  const auto text =
      detail::JobDraft(*this, files).write(state ? state->writer.bytes() : std::span<const std::byte>());
  GANTRY_TRY(text);
  GANTRY_TRY(output->append(*text));
  GANTRY_TRY(files.commit());
  return output->commit();
}

}  // namespace gantry

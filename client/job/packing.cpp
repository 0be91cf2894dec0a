#include "client/job/packing.h"

#include <array>

#include "client/job/files.h"
#include "client/job/resources.h"
#include "client/src/access.h"
#include "client/src/kernel_message.h"
#include "client/src/model_saving.h"
#include "common/errors.h"
#include "common/messages.h"
#include "common/module/code.h"

namespace gantry::job {
namespace {

// A description's kernels and buffers, under handles that no daemon has given: 1 plus an index.
class DescribedParts : public Bindings {
 public:
  explicit DescribedParts(const Job& job) : job_(job) {}

  Result<const LiveKernel*> kernel(const std::string& name) override {
    if (const auto known = kernels_.find(name); known != kernels_.end()) return &known->second;
    auto described = describe_kernel(job_.kernels.at(name));
    GANTRY_TRY(within(fmt::format("kernel '{}'", name), described.status()));
    return &kernels_.emplace(name, std::move(*described)).first->second;
  }

  Result<const LiveBuffer*> buffer(const std::string& name) override {
    if (const auto known = buffers_.find(name); known != buffers_.end()) return &known->second;
    const auto definition = job_.buffers.find(name);
    if (definition == job_.buffers.end())
      return invalid("the model has no buffer, input or output '{}'", name);
    detail::SavedBuffer saved{.name = name};
    const auto type = definition->second.file ? describe_tensor(definition->second, saved)
                                              : describe_values(definition->second, saved);
    GANTRY_TRY(within(fmt::format("buffer '{}'", name), type.status()));
    const BufferView view{saved_.size() + 1, 0, saved.size};
    saved_.push_back(std::move(saved));
    return &buffers_.emplace(name, LiveBuffer{.type = *type, .view = view}).first->second;
  }

  // The result must not outlive this object.
  detail::ModelParts parts() const {
    return {
        [this](std::uint64_t handle) { return Result<v1::KernelDefinition>(definitions_.at(handle - 1)); },
        [this](std::uint64_t handle) { return Result<detail::SavedBuffer>(saved_.at(handle - 1)); }};
  }

 private:
  Result<LiveKernel> describe_kernel(const KernelDefinition& given) {
    auto described = load_kernel(given);
    GANTRY_TRY(described);
    auto signature = signature_of(described->definition);
    GANTRY_TRY(signature);
    if (const std::string& code = described->definition.code();
        module::kind_of(code) != module::CodeKind::kBundle)
      GANTRY_TRY(module::architectures_of(code));
    definitions_.push_back(std::move(described->definition));
    LiveKernel live{{}, std::move(*signature)};
    auto& state = detail::Access::state(live.handle) = std::make_unique<detail::KernelState>();
    state->handle = definitions_.size();
    state->name = given.spec.name;
    state->declare(live.signature);
    return live;
  }

  // These two set the buffer's size and, if it holds weights, how to read them. They give its element type.
  Result<ScalarType> describe_tensor(const BufferDefinition& definition, detail::SavedBuffer& saved) {
    std::optional<detail::TensorFile>& file = files_[*definition.file];
    if (!file) GANTRY_TRY(move_into(file, detail::TensorFile::open(*definition.file)));
    const auto tensor = find_tensor(definition, *file);
    GANTRY_TRY(tensor);
    saved.size = (*tensor)->size;
    saved.read = [&file, wanted = std::array{*tensor}](const model::WeightsSink& sink) {
      return file->read(wanted, [&](std::size_t /*index*/, std::uint64_t offset,
                                    std::span<const std::byte> piece) { return sink(offset, piece); });
    };
    return (*tensor)->type;
  }

  static Result<ScalarType> describe_values(const BufferDefinition& definition, detail::SavedBuffer& saved) {
    auto listed = listed_buffer(definition);
    GANTRY_TRY(listed);
    saved.size = listed->size;
    if (!listed->values.empty())
      saved.read = [values = std::move(listed->values)](const model::WeightsSink& sink) {
        return sink(0, values);
      };
    return listed->type;
  }

  const Job& job_;
  std::map<std::string, LiveKernel> kernels_;
  std::map<std::string, LiveBuffer> buffers_;
  std::vector<v1::KernelDefinition> definitions_;
  std::vector<detail::SavedBuffer> saved_;
  // Each file stays open, so that all of its tensors come from one version of it.
  std::map<std::filesystem::path, std::optional<detail::TensorFile>> files_;
};

Result<std::vector<ModelPort>> to_ports(const std::vector<PortDefinition>& definitions, Bindings& bindings) {
  std::vector<ModelPort> ports;
  for (const auto& [tensor, sample] : definitions) {
    const auto buffer = bindings.buffer(tensor.name);
    GANTRY_TRY(buffer);
    auto row = pack(tensor.type, sample, fmt::format("the sample's {}", tensor.name));
    GANTRY_TRY(row);
    ports.push_back({tensor, (*buffer)->view, std::move(*row)});
  }
  return ports;
}

// Scratch memory keeps nothing from one pass to the next, so each pass starts with the buffers' fills.
Status add_first_fills(Batch& batch, const Job& job, Bindings& bindings) {
  for (const auto& [name, definition] : job.buffers) {
    if (!definition.fill) continue;
    const auto buffer = bindings.buffer(name);
    GANTRY_TRY(buffer);
    GANTRY_TRY(within(fmt::format("buffer '{}': fill", name), add_fill(batch, **buffer, *definition.fill)));
  }
  return {};
}

}  // namespace

Status pack_model(const Description& description, const std::filesystem::path& output) {
  DescribedParts described(description.job);
  ModelSpec spec;
  spec.tolerance = description.tolerance.value_or(spec.tolerance);
  GANTRY_TRY(move_into(spec.inputs, to_ports(description.inputs, described)));
  GANTRY_TRY(move_into(spec.outputs, to_ports(description.outputs, described)));
  for (const auto& [rows, items] : description.sizes) {
    Batch& batch = spec.sizes[rows];
    GANTRY_TRY(add_first_fills(batch, description.job, described));
    GANTRY_TRY(within(fmt::format("size {}", rows), add_items(batch, items, described)));
  }
  return detail::save_model(output, spec, described.parts());
}

}  // namespace gantry::job

#include "server/supervisor/models/catalog.h"

#include "common/model/rules.h"
#include "common/text.h"
#include "server/protocol/model_layout.h"

namespace gantry::supervisor {
namespace {

constexpr std::size_t kMaxModels = 256;  // For each identity.
void describe_tensors(const model::Tensors& tensors, model::Tensors& described) {
  for (const v1::ModelTensor& tensor : tensors) {
    v1::ModelTensor& each = *described.Add();
    each.set_name(tensor.name());
    each.set_type(tensor.type());
    *each.mutable_shape() = tensor.shape();
    if (!tensor.has_min()) continue;
    each.set_min(tensor.min());
    each.set_max(tensor.max());
  }
}

std::uint64_t device_bytes_of(const v1::Model& model) {
  return model.weights_bytes() + protocol::ModelLayout(model).scratch_bytes;
}

}  // namespace

v1::ModelInfo ModelGeneration::describe() const {
  v1::ModelInfo info;
  info.set_name(name);
  info.set_identity(identity);
  info.set_number(number);
  info.set_generation(generation);
  describe_tensors(model.inputs(), *info.mutable_inputs());
  describe_tensors(model.outputs(), *info.mutable_outputs());
  const auto first =
      std::ranges::min_element(gpus, {}, [](const auto& entry) { return entry.first->index(); });
  *info.mutable_sizes() = first->second.times.sizes();
  info.set_weights_bytes(model.weights_bytes());
  info.set_scratch_bytes(protocol::ModelLayout(model).scratch_bytes);
  if (model.has_origin()) *info.mutable_origin() = model.origin();
  info.set_failure(failure.message());
  return info;
}

Status Catalog::check(const std::string& identity, const std::string& name, const v1::Model& model) const {
  GANTRY_TRY(check_published_name(name));
  if (buffers_.has(identity, name))
    return error(Code::kFailedPrecondition,
                 "'{}' names weights; to give the name to a model, unpublish it first", name);
  if (const SharedGeneration old = find(identity, name)) {
    Status same = model::check_same("input", old->model.inputs(), model.inputs());
    if (same.ok()) same = model::check_same("output", old->model.outputs(), model.outputs());
    if (!same.ok()) {
      return error(Code::kFailedPrecondition,
                   "'{}' stays as it is: {}. To change its inputs or outputs, unpublish it first", name,
                   same.message());
    }
  }

  std::size_t others = 0;
  std::uint64_t bytes = device_bytes_of(model);
  for (const SharedGeneration& other : list({identity})) {
    if (other->name == name) continue;
    ++others;
    bytes += device_bytes_of(other->model);
  }
  if (others >= kMaxModels) return error(Code::kResourceExhausted, "{} models are published already", others);
  if (bytes > limits_.buffer_bytes)
    return over_limit("bytes of models' weights and scratch memory", limits_.buffer_bytes,
                      "--max-buffer-bytes");
  return {};
}

void Catalog::install(const SharedGeneration& candidate) {
  const Key key{candidate->identity, candidate->name};
  const SharedGeneration old = std::exchange(models_[key], candidate);
  candidate->number = old ? old->number : ++numbers_;
  candidate->generation = old ? old->generation + 1 : 1;
  if (old) old->retired = true;
  if (auto waiting = expected_.extract(key)) {
    for (const auto& then : waiting.mapped()) then();
  }
}

bool Catalog::remove(const std::string& identity, const std::string& name) {
  const auto removed = models_.extract({identity, name});
  if (removed) removed.mapped()->retired = true;
  return !removed.empty();
}

SharedGeneration Catalog::find(const std::string& identity, const std::string& name) const {
  const auto found = models_.find({identity, name});
  return found == models_.end() ? nullptr : found->second;
}

Result<SharedGeneration> Catalog::find(const std::string& identity, std::uint64_t number) const {
  for (const SharedGeneration& each : list({identity})) {
    if (each->number == number) return each;
  }
  return Status(Code::kNotFound, "the model is not published any more");
}

Result<v1::ModelInfo> Catalog::describe(const std::string& identity, const std::string& name) const {
  if (const SharedGeneration found = find(identity, name)) return found->describe();
  const std::string shown = printable(shorten(name, 100));
  if (buffers_.has(identity, name)) return error(Code::kNotFound, "'{}' names weights, not a model", shown);
  return error(Code::kNotFound, "no model is published as '{}' for {}", shown, identity);
}

std::vector<SharedGeneration> Catalog::list(const Identity& caller) const {
  std::vector<SharedGeneration> found;
  for (const auto& [key, generation] : models_) {
    if (caller.may_manage(key.first)) found.push_back(generation);
  }
  return found;
}

void Catalog::stop_expecting() {
  for (const auto& [key, waiting] : std::exchange(expected_, {})) {
    for (const auto& then : waiting) then();
  }
}

void Catalog::when_settled(const std::string& identity, const std::string& name, std::function<void()> then) {
  const auto found = expected_.find({identity, name});
  found == expected_.end() ? then() : found->second.push_back(std::move(then));
}

std::uint64_t Catalog::next_load_number() {
  return protocol::kFirstLoadNumber + protocol::kMaxStations * loads_++;
}

}  // namespace gantry::supervisor

// The input is a job file, or a model's description.
#include <algorithm>

#include "client/job/description.h"
#include "tests/fuzz/require.h"

namespace gantry::job {
namespace {

using testing::require;

void check_values(ScalarType type, const std::vector<Literal>& values) {
  for (const Literal& value : values) {
    const auto bits = to_bits(type, value);
    require(bits.ok() || !bits.status().message().empty(), "an error has a message");
  }
}

// The runner looks these names up without a check.
struct NameCheck {
  void kernel(const std::string& name) const {
    require(job.kernels.contains(name), "a step's kernel exists");
  }
  void buffer(const std::string& name) const {
    require(job.buffers.contains(name), "a step's buffer exists");
  }

  void operator()(const LaunchItem& launch) const {
    kernel(launch.kernel);
    require(std::max({launch.grid.size(), launch.block.size(), launch.cluster.size()}) <= 3,
            "a launch has at most three dimensions");
  }
  void operator()(const CopyItem& copy) const {
    buffer(copy.from.buffer);
    buffer(copy.to.buffer);
  }
  void operator()(const FillItem& fill) const { buffer(fill.to.buffer); }
  void operator()(const AddressesItem& fill) const { buffer(fill.to.buffer); }
  void operator()(const MatmulItem& product) const {
    for (const MatrixArgument& matrix : {product.out, product.a, product.b, product.bias.value_or(product.a)})
      buffer(matrix.data.buffer);
  }
  void operator()(const SpecializeStep& step) const { (*this)(step.launch); }
  void operator()(const BatchStep& step) const {
    for (const Item& item : step.items) std::visit(*this, item);
  }
  void operator()(const ReadStep& step) const { buffer(step.buffer); }
  void operator()(const EvictStep& step) const { kernel(step.kernel); }
  void operator()(const ReloadStep& step) const { kernel(step.kernel); }
  // A call names nothing of the job's. Its values are converted to whatever types the model has.
  void operator()(const CallStep& step) const {
    for (const auto& [name, values] : step.inputs) {
      for (const ScalarType type : {ScalarType::kI8, ScalarType::kU64, ScalarType::kBf16, ScalarType::kBool})
        check_values(type, values);
    }
  }

  const Job& job;
};

void check(std::string_view text) {
  const auto job = parse_job(text);
  if (!job.ok()) return require(!job.status().message().empty(), "an error has a message");
  for (const Step& step : job->steps) std::visit(NameCheck{*job}, step);
  for (const auto& [name, buffer] : job->buffers) {
    if (const auto type = parse_scalar_type(buffer.type)) check_values(*type, buffer.values);
  }
}

void check_description(std::string_view text) {
  const auto json = parse_json(text);
  const auto description = json.ok() ? parse_description(*json) : json.status();
  if (!description.ok()) return require(!description.status().message().empty(), "an error has a message");
  const NameCheck names{description->job};
  for (const auto* ports : {&description->inputs, &description->outputs}) {
    for (const PortDefinition& port : *ports) names.buffer(port.tensor.name);
  }
  for (const auto& [rows, items] : description->sizes) names(BatchStep{items});
}

}  // namespace
}  // namespace gantry::job

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  gantry::job::check({data, size});
  gantry::job::check_description({data, size});
  return 0;
}

// The calls behind gantry.Client.save_model() and save_job(). Another thread may change a batch while its
// file is written, so each file is made of copies.
#include <nanobind/stl/pair.h>

#include "client/python/src/batch.h"
#include "client/src/access.h"

namespace gantry::python {
namespace {

// `fields` has a name, a buffer whose first dimension counts rows, a range or None, and the sample's bytes.
ModelPort port_of(nb::handle fields) {
  const auto& view = nb::cast<const View&>(fields[1]);
  const auto sample = nb::cast<nb::bytes>(fields[3]);
  const auto* first = static_cast<const std::byte*>(sample.data());
  ModelPort port{.tensor = {.name = convert<std::string>(fields[0], "a name", "str"),
                            .type = view.type(),
                            .shape = {view.shape().begin() + 1, view.shape().end()}},
                 .rows = view.contiguous_bytes("a model's input or output"),
                 .sample = {first, first + sample.size()}};
  if (const nb::object range = fields[2]; !range.is_none()) {
    const auto [min, max] = convert<std::pair<std::int64_t, std::int64_t>>(range, "a range", "two integers");
    port.tensor.range = {min, max};
  }
  return port;
}

void save_as_job(Connection& self, const nb::bytes& path, const BatchBuilder& builder) {
  // This copy keeps the kernels and buffers alive.
  const BatchBuilder kept{detail::copy_of(builder.batch), builder.kernels, builder.memories};
  const std::string file(path.c_str(), path.size());
  check(self.use_when_idle([&](Client& client) { return client.save_job(file, kept.batch); }));
}

void save_batches(Connection& self, const nb::bytes& path, const nb::list& inputs, const nb::list& outputs,
                  const nb::list& weights, const nb::dict& sizes, double tolerance) {
  ModelSpec spec{.tolerance = tolerance};
  for (const nb::handle input : inputs) spec.inputs.push_back(port_of(input));
  for (const nb::handle output : outputs) spec.outputs.push_back(port_of(output));
  for (const nb::handle buffer : weights) spec.weights.push_back(nb::cast<const View&>(buffer).bytes());
  for (const auto [rows, batch] : sizes) {
    if (!nb::isinstance<BatchBuilder>(batch)) wrong_type("a size", "a Batch", batch);
    spec.sizes[convert<std::uint32_t>(rows, "a size", "a number of rows")] =
        detail::copy_of(nb::cast<const BatchBuilder&>(batch).batch);
  }
  const std::string file(path.c_str(), path.size());
  check(self.use_when_idle([&](Client& client) { return client.save_model(file, spec); }));
}

}  // namespace

void bind_saving(nb::module_& module) {
  module.def("save_model", save_batches);
  module.def("save_job", save_as_job);
}

}  // namespace gantry::python

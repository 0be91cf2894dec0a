#include "client/job/description.h"

#include <algorithm>
#include <charconv>

#include "client/job/candidates.h"
#include "client/job/parse.h"
#include "common/errors.h"
#include "common/ring_layout.h"
#include "common/tensor_size.h"

namespace gantry::job {
namespace {

std::int64_t read_i64(const Node& node) {
  const auto bits = to_bits(ScalarType::kI64, node.number());
  if (!bits.ok()) node.fail(bits.status().message());
  return bits.ok() ? static_cast<std::int64_t>(*bits) : 0;
}

// Gives the number of rows that a key of `sizes` stands for.
std::uint32_t read_rows(std::string_view key, const Node& node) {
  std::uint32_t rows = 0;
  std::from_chars(key.begin(), key.end(), rows);
  if (rows == 0 || std::to_string(rows) != key)
    node.fail(R"(a size is a number of rows, such as "1" or "64")");
  return rows;
}

ModelTensor read_port(std::string_view name, const Node& node, Node::Keys keys) {
  node.allow_keys(keys);
  ModelTensor tensor{.name = std::string(name), .shape = node.required("shape").list(read_i64)};
  const Node type = node.required("type");
  const auto parsed = parse_scalar_type(type.string());
  if (!parsed) type.mismatch("i8 to i64, u8 to u64, f16, bf16, f32, f64 or bool");
  tensor.type = parsed.value_or(tensor.type);
  const auto row_bytes = tensor_size(tensor.type, tensor.shape);
  if (!row_bytes.ok()) {
    node.fail(row_bytes.status().message());
  } else if (*row_bytes > wire::kRowsBytes) {
    node.fail(fmt::format("one row takes {} bytes, which no call can carry", *row_bytes));
  }
  if (const Node range = node.optional("range"); range.present()) {
    const std::vector<std::int64_t> bounds = range.list(read_i64);
    if (bounds.size() == 2) tensor.range = {bounds[0], bounds[1]};
    if (!tensor.range) range.fail("a range is [lowest, highest]");
  }
  return tensor;
}

const PortDefinition* find_port(const std::vector<PortDefinition>& ports, std::string_view name) {
  const auto found = std::ranges::find(
      ports, name, [](const PortDefinition& port) { return std::string_view(port.tensor.name); });
  return found == ports.end() ? nullptr : &*found;
}

// Gives each port a buffer in the job. An output with an input's name shares that input's buffer.
std::vector<PortDefinition> read_ports(const Node& node, Node::Keys keys, std::uint32_t most_rows,
                                       Description& description) {
  std::vector<PortDefinition> ports;
  node.each_member([&](std::string_view name, const Node& member) {
    const ModelTensor& tensor = ports.emplace_back(PortDefinition{read_port(name, member, keys)}).tensor;
    const BufferDefinition buffer{.type = std::string(to_string(tensor.type)),
                                  .count = Number(std::uint64_t{tensor.elements()} * most_rows)};
    if (description.job.buffers.emplace(name, buffer).second) return;
    const PortDefinition* input = find_port(description.inputs, name);
    if (input == nullptr) {
      member.fail("`buffers` has that name too; an input or an output is a buffer by itself");
    } else if (input->tensor.type != tensor.type || input->tensor.shape != tensor.shape) {
      member.fail("it is one buffer with the input of that name, so it needs the same type and shape");
    }
  });
  return ports;
}

void read_sample(const Node& node, std::string_view what, std::vector<PortDefinition>& ports) {
  node.each_member([&](std::string_view name, const Node& member) {
    const PortDefinition* found = find_port(ports, name);
    if (found == nullptr) return member.fail(fmt::format("the model has no such {}", what));
    PortDefinition& port = ports[found - ports.data()];
    port.sample = member.list(&Node::scalar);
    if (port.sample.size() != port.tensor.elements())
      member.fail(fmt::format("{} values, and one row has {}", port.sample.size(), port.tensor.elements()));
  });
}

std::optional<double> read_tolerance(const Node& node) {
  if (!node.present()) return std::nullopt;
  const auto number = to_number(node.number());
  if (!number.ok()) node.fail(number.status().message());
  return number.ok() ? std::visit([](auto value) { return static_cast<double>(value); }, *number) : 0;
}

void check_model_buffer(const Node& node, const BufferDefinition& buffer) {
  if (buffer.host)
    node.fail("a model has no host buffers, since the daemon moves its rows; leave out `host`");
  if (buffer.published)
    node.fail("a model carries its own weights; give their `file` in place of `published`");
}

}  // namespace

bool is_description(const Json& json) {
  Status unused;
  const Node root(json, unused);
  return std::ranges::any_of(Node::Keys{"model", "kernels", "buffers"},
                             [&](std::string_view key) { return root.optional(key).present(); });
}

Result<Description> parse_description(Json json) {
  GANTRY_TRY(settle_first_candidates(json));
  Status first_error;
  const Node root(json, first_error);
  root.allow_keys({"kernels", "buffers", "model"});
  Description description{.job = read_definitions(root)};
  root.optional("buffers").each_member([&](std::string_view name, const Node& node) {
    check_model_buffer(node, description.job.buffers.at(std::string(name)));
  });

  const Node model = root.required("model");
  model.allow_keys({"inputs", "outputs", "sizes", "sample", "tolerance"});
  const Node sizes = model.required("sizes");
  std::uint32_t most_rows = 0;
  sizes.each_member(
      [&](std::string_view key, const Node& node) { most_rows = std::max(most_rows, read_rows(key, node)); });
  description.inputs =
      read_ports(model.required("inputs"), {"type", "shape", "range"}, most_rows, description);
  description.outputs = read_ports(model.required("outputs"), {"type", "shape"}, most_rows, description);
  sizes.each_member([&](std::string_view key, const Node& node) {
    description.sizes[read_rows(key, node)] = read_items(node, description.job);
  });

  const Node sample = model.optional("sample");
  sample.allow_keys({"inputs", "outputs"});
  read_sample(sample.optional("inputs"), "input", description.inputs);
  read_sample(sample.optional("outputs"), "output", description.outputs);
  description.tolerance = read_tolerance(model.optional("tolerance"));
  GANTRY_TRY(first_error);
  return description;
}

}  // namespace gantry::job

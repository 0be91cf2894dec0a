#include "client/job/parse.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/job/candidates.h"
#include "common/errors.h"
#include "common/json_text.h"

namespace gantry::job {
namespace {

std::optional<Literal> read_optional_number(const Node& node) {
  return node.present() ? std::optional(node.number()) : std::nullopt;
}

std::optional<Literal> read_optional_scalar(const Node& node) {
  return node.present() ? std::optional(node.scalar()) : std::nullopt;
}

// Reads one of the names, which are in the order of Enum. An absent node gives the first.
template <typename Enum>
Enum read_choice(const Node& node, Node::Keys names) {
  const auto* found = std::ranges::find(names, node.string());
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  const auto* last = names.end() - 1;
  node.mismatch(fmt::format(R"("{}" or "{}")", fmt::join(names.begin(), last, "\", \""), *last));
  return Enum{};
}

constexpr std::string_view kScalarTypes = "i8 to i64, u8 to u64, f16, bf16, f32, f64 or bool";

// An absent node gives nothing.
std::optional<ScalarType> read_type(const Node& node) {
  const auto type = parse_scalar_type(node.string());
  if (!type) node.mismatch(kScalarTypes);
  return type;
}

// Reads a buffer's name, an object with its name and an offset, or null.
std::optional<Pointer> read_pointer(const Node& node) {
  if (node.get_if<std::nullptr_t>() != nullptr) return std::nullopt;
  if (const auto* name = node.get_if<std::string>()) return Pointer{.buffer = *name};
  if (node.get_if<Json::Object>() == nullptr)
    node.mismatch(R"(a buffer's name, {"buffer": NAME, "offset": BYTES} or null)");
  node.allow_keys({"buffer", "offset"});
  return Pointer{.buffer = node.required("buffer").string(), .offset = node.optional("offset").number()};
}

// Reads a list, or one value that stands for a list of one.
template <typename Read>
auto read_one_or_more(const Node& node, Read read) {
  return node.get_if<Json::Array>() != nullptr ? node.list(read) : std::vector{std::invoke(read, node)};
}

Field read_field(const Node& node) {
  Field field;
  const auto* object = node.get_if<Json::Object>();
  if (object == nullptr || object->size() != 1)
    node.fail(R"(a field is one type and its value, such as {"i32": 2}, {"f32": [1, 2]} or {"ptr": "x"})");
  node.each_member([&](std::string_view type, const Node& value) {
    field.type = parse_scalar_type(type);
    if (field.type) {
      field.values = read_one_or_more(value, &Node::scalar);
    } else if (type == "ptr") {
      field.pointers = read_one_or_more(value, read_pointer);
    } else {
      value.fail(fmt::format("unknown type; use ptr, {}", kScalarTypes));
    }
  });
  return field;
}

Fields read_fields(const Node& node) {
  node.allow_keys({"fields", "packed"});
  return {node.required("fields").list(read_field), node.optional("packed").boolean()};
}

// An array counts as a struct of one field.
Fields read_variable(const Node& node) {
  if (node.get_if<Json::Object>() == nullptr)
    node.mismatch(R"({"type": TYPE, "values": [...]}, or {"fields": [...]} for a struct)");
  if (node.one_of({"values", "fields"}) == "fields") return read_fields(node);
  node.allow_keys({"type", "values"});
  const Field field{read_type(node.required("type")),
                    read_one_or_more(node.optional("values"), &Node::scalar)};
  return {{field}};
}

HeaderTree read_header_tree(const Node& node) {
  node.allow_keys({"files", "include_dirs", "source_dir"});
  return {.files = node.required("files").map(&Node::string),
          .include_dirs = node.optional("include_dirs").list(&Node::string),
          .source_dir = node.optional("source_dir").string()};
}

KernelDefinition read_kernel(const Node& node) {
  node.allow_keys({"source", "code", "params", "entry", "dynamic", "options", "headers", "orders_itself",
                   "keep_restrict", "cap_variants", "compiler", "insert_wait", "no_replay", "include_dirs",
                   "variables", "header_tree"});
  KernelDefinition kernel;
  if (node.one_of({"source", "code"}) == "source") kernel.source = node.required("source").string();
  const bool is_bundle = kernel.source && kernel.source->extension() == ".bundle";
  kernel.spec = {
      .code = node.optional("code").string(),
      .entry = node.optional("entry").string(),
      .params = (is_bundle ? node.optional("params") : node.required("params")).list(&Node::string),
      .dynamic = node.optional("dynamic").list(&Node::string),
      .options = node.optional("options").list(&Node::string),
      .headers = node.optional("headers").map(&Node::string),
      .orders_itself = node.optional("orders_itself").boolean(),
      .keep_restrict = node.optional("keep_restrict").boolean(),
      .cap_variants = node.optional("cap_variants").boolean(),
      .insert_wait = node.optional("insert_wait").boolean(),
      .no_replay = node.optional("no_replay").boolean(),
      .include_dirs = node.optional("include_dirs").list(&Node::string)};
  if (const Node compiler = node.optional("compiler"); compiler.present())
    kernel.spec.compiler = read_choice<Compiler>(compiler, {"nvrtc", "nvcc", "auto"});
  kernel.variables = node.optional("variables").map(read_variable);
  if (const Node tree = node.optional("header_tree"); tree.present()) {
    kernel.header_tree = read_header_tree(tree);
    if (!kernel.spec.headers.empty() || !kernel.spec.include_dirs.empty())
      tree.fail("it lists all of the kernel's headers, so leave out `headers` and `include_dirs`");
  }
  return kernel;
}

BufferDefinition read_buffer(const Node& node) {
  node.allow_keys({"type", "values", "count", "fill", "host", "file", "published", "tensor"});
  const std::string_view source = node.one_of({"values", "count", "file", "published"});
  const bool has_tensors = source == "file" || source == "published";
  const Node fill = node.optional("fill");
  const Node tensor = node.optional("tensor");
  const Node host = node.optional("host");
  if (source != "count" && fill.present()) fill.fail(fmt::format("goes with count, not {}", source));
  if (!has_tensors && tensor.present()) tensor.fail("goes with file or published");
  if (source == "published" && host.boolean()) host.fail("a published buffer is on the device");
  BufferDefinition buffer{.type = (has_tensors ? node.optional("type") : node.required("type")).string(),
                          .values = node.optional("values").list(&Node::scalar),
                          .count = read_optional_number(node.optional("count")),
                          .fill = read_optional_scalar(fill),
                          .host = host.boolean(),
                          .tensor = tensor.string()};
  if (source == "file") buffer.file = node.required("file").string();
  if (source == "published") buffer.published = node.required("published").string();
  return buffer;
}

template <typename Definition>
std::string read_name(const Node& node, const std::map<std::string, Definition>& defined,
                      std::string_view section) {
  std::string name = node.string();
  if (!defined.contains(name)) node.fail(fmt::format("{} is not one of the job's {}", quote(name), section));
  return name;
}

std::string read_kernel_name(const Node& node, const Job& job) {
  return read_name(node, job.kernels, "kernels");
}
std::string read_buffer_name(const Node& node, const Job& job) {
  return read_name(node, job.buffers, "buffers");
}

// Reads the name of one of the job's buffers, or an object with that name and the other `keys`.
Pointer read_place(const Node& node, const Job& job, Node::Keys keys) {
  if (node.get_if<Json::Object>() == nullptr) return {.buffer = read_buffer_name(node, job)};
  node.allow_keys(keys);
  return {.buffer = read_buffer_name(node.required("buffer"), job),
          .offset = node.optional("offset").number(),
          .type = read_type(node.optional("type"))};
}

Argument read_argument(const Node& node) {
  if (const auto* literal = node.get_if<Literal>()) return *literal;
  if (const auto* text = node.get_if<std::string>()) return *text;
  if (node.get_if<Json::Array>() != nullptr) return node.list(&Node::number);
  if (node.get_if<Json::Object>() == nullptr) return nullptr;
  if (node.optional("fields").present()) return read_fields(node);
  node.allow_keys({"buffer", "offset", "type", "shape", "strides", "fields"});
  return Pointer{.buffer = node.required("buffer").string(),
                 .offset = node.optional("offset").number(),
                 .type = read_type(node.optional("type")),
                 .shape = node.optional("shape").list(&Node::number),
                 .strides = node.optional("strides").list(&Node::number)};
}

std::vector<Literal> read_dimensions(const Node& node) {
  std::vector<Literal> dimensions = node.list(&Node::number);
  if (dimensions.size() > 3) node.fail(fmt::format("{} dimensions; there are at most 3", dimensions.size()));
  return dimensions;
}

LaunchItem read_launch(const Node& node, std::string_view kind, const Job& job) {
  if (kind == "specialize") node.allow_keys({"specialize", "args", "hints"});
  node.allow_keys({kind, "grid", "block", "args", "hints", "unchecked_hints", "pdl", "shared_bytes",
                   "cluster", "cooperative"});
  return {.kernel = read_kernel_name(node.required(kind), job),
          .args = node.optional("args").map(read_argument),
          .hints = node.optional("hints").map(&Node::number),
          .grid = read_dimensions(node.optional("grid")),
          .block = read_dimensions(node.optional("block")),
          .cluster = read_dimensions(node.optional("cluster")),
          .shared_bytes = node.optional("shared_bytes").number(),
          .unchecked_hints = node.optional("unchecked_hints").boolean(),
          .attributes = {.pdl = node.optional("pdl").boolean(),
                         .cooperative = node.optional("cooperative").boolean()}};
}

MatrixArgument read_matrix(const Node& node, const Job& job, Node::Keys keys) {
  return {.data = read_place(node, job, keys),
          .transposed = node.optional("transposed").boolean(),
          .row_stride = read_optional_number(node.optional("row_stride")),
          .batch_stride = read_optional_number(node.optional("batch_stride"))};
}

MatmulItem read_matmul(const Node& node, const Job& job) {
  node.allow_keys({"matmul", "a", "b", "m", "n", "k", "bias", "activation", "alpha", "beta", "count"});
  const Node::Keys input_keys = {"buffer", "offset", "type", "transposed", "row_stride", "batch_stride"};
  const Node bias = node.optional("bias");
  return {.out = read_matrix(node.required("matmul"), job,
                             {"buffer", "offset", "type", "row_stride", "batch_stride"}),
          .a = read_matrix(node.required("a"), job, input_keys),
          .b = read_matrix(node.required("b"), job, input_keys),
          .bias = bias.present() ? std::optional(read_matrix(bias, job, {"buffer", "offset", "type"}))
                                 : std::nullopt,
          .m = node.required("m").number(),
          .n = node.required("n").number(),
          .k = node.required("k").number(),
          .count = read_optional_number(node.optional("count")),
          .alpha = read_optional_scalar(node.optional("alpha")),
          .beta = read_optional_scalar(node.optional("beta")),
          .activation = read_choice<Activation>(node.optional("activation"), {"none", "relu", "gelu"})};
}

Item read_item(const Node& node, const Job& job) {
  static_assert(std::variant_size_v<Item> == 5, "give the new kind of item a key, and read it here");
  const std::string_view kind = node.one_of({"launch", "copy", "fill", "matmul"});
  if (kind == "matmul") return read_matmul(node, job);
  if (kind == "copy") {
    node.allow_keys({"copy", "to", "bytes"});
    return CopyItem{.from = read_place(node.required("copy"), job, {"buffer", "offset"}),
                    .to = read_place(node.required("to"), job, {"buffer", "offset"}),
                    .bytes = read_optional_number(node.optional("bytes"))};
  }
  if (kind == "fill") {
    node.allow_keys({"fill", "value", "addresses", "bytes"});
    const bool has_addresses = node.one_of({"value", "addresses"}) == "addresses";
    const Pointer to = read_place(node.required("fill"), job, {"buffer", "offset", "type"});
    const Node bytes = node.optional("bytes");
    if (!has_addresses)
      return FillItem{
          .to = to, .value = node.required("value").scalar(), .bytes = read_optional_number(bytes)};
    if (bytes.present()) bytes.fail("goes with value, not addresses");
    return AddressesItem{.to = to, .targets = node.required("addresses").list(read_pointer)};
  }
  return read_launch(node, kind, job);
}

// The keys that any step may have, and those that a launch or a batch may.
constexpr std::string_view kShareKeys[] = {"name", "weight"};
constexpr std::string_view kSentKeys[] = {"name", "weight", "safe_to_retry", "start_within_us"};

Sending read_sending(const Node& node) {
  return {.safe_to_retry = node.optional("safe_to_retry").boolean(),
          .start_within_us = read_optional_number(node.optional("start_within_us"))};
}

Step read_step(const Node& node, const Job& job) {
  static_assert(std::variant_size_v<Step> == 7, "give the new kind of step a key, and read it here");
  const std::string_view kind =
      node.one_of({"launch", "specialize", "batch", "read", "evict", "reload", "call"});
  if (kind == "specialize") return SpecializeStep{read_launch(node, kind, job)};
  if (kind == "batch") {
    node.also_allowing(kSentKeys).allow_keys({"batch", "repeat"});
    return BatchStep{.items = read_items(node.required("batch"), job),
                     .repeat = read_optional_number(node.optional("repeat")),
                     .sending = read_sending(node)};
  }
  if (kind == "read") {
    node.allow_keys({"read", "first", "count"});
    return ReadStep{.buffer = read_buffer_name(node.required("read"), job),
                    .first = node.optional("first").number(),
                    .count = read_optional_number(node.optional("count"))};
  }
  if (kind == "evict") {
    node.allow_keys({"evict"});
    return EvictStep{read_kernel_name(node.required("evict"), job)};
  }
  if (kind == "reload") {
    node.allow_keys({"reload", "code"});
    return ReloadStep{.kernel = read_kernel_name(node.required("reload"), job),
                      .code = node.required("code").string()};
  }
  if (kind == "call") {
    node.allow_keys({"call", "inputs", "repeat", "size", "start_within_us"});
    return CallStep{
        .model = node.required("call").string(),
        .inputs = node.required("inputs").map([](const Node& rows) { return rows.list(&Node::scalar); }),
        .repeat = read_optional_number(node.optional("repeat")),
        .size = node.optional("size").number(),
        .start_within_us = read_optional_number(node.optional("start_within_us"))};
  }
  LaunchItem launch = read_launch(node.also_allowing(kSentKeys), kind, job);
  launch.sending = read_sending(node);
  return launch;
}

Share read_share(const Node& node, const Step& step) {
  constexpr double kMaxWeight = 1e18;
  Share share{.name = node.optional("name").string()};
  const Node weight = node.optional("weight");
  if (!weight.present()) return share;
  const auto number = to_number(weight.number());
  share.weight =
      number.ok() ? std::visit([](auto value) { return static_cast<double>(value); }, *number) : -1;
  if (*share.weight < 0 || *share.weight > kMaxWeight) weight.fail("a weight is a number from 0 to 1e18");
  if (!as_mixed(step)) weight.fail("only a launch, a batch, a call or an evict can have a weight");
  return share;
}

}  // namespace

Job read_definitions(const Node& root) {
  Job job{.kernels = root.optional("kernels").map(read_kernel),
          .buffers = root.optional("buffers").map(read_buffer)};
  for (auto& [name, kernel] : job.kernels) {
    kernel.spec.name = name;
    if (kernel.spec.entry.empty()) kernel.spec.entry = name;
    if (kernel.source) kernel.spec.file = kernel.source->filename();
  }
  return job;
}

std::vector<Item> read_items(const Node& node, const Job& job) {
  return node.list([&](const Node& item) { return read_item(item, job); });
}

Step read_lone_step(const Node& node, const Job& job) {
  return read_step(node.also_allowing(kShareKeys), job);
}

Result<Job> parse_job(std::string_view text) {
  auto json = parse_json(text);
  GANTRY_TRY(json);
  return read_job(std::move(*json));
}

Result<Job> read_job(Json json) {
  GANTRY_TRY(settle_first_candidates(json));
  Status first_error;
  const Node root(json, first_error);
  root.allow_keys({"kernels", "buffers", "steps", "on_miss", "high_priority", "check", "allow_nan"});

  Job job = read_definitions(root);
  job.on_miss = read_choice<OnMiss>(root.optional("on_miss"), {"wait", "fallback"});
  job.high_priority = root.optional("high_priority").boolean();
  job.check = root.optional("check").boolean();
  job.allow_nan = root.optional("allow_nan").boolean();
  job.steps = root.required("steps").list([&](const Node& step) {
    Step read = read_step(step.also_allowing(kShareKeys), job);
    job.shares.push_back(read_share(step, read));
    return read;
  });
  GANTRY_TRY(first_error);
  return job;
}

}  // namespace gantry::job

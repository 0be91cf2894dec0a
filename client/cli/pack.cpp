// `gantry pack`, for bundles and for models.
#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/cli/models.h"
#include "client/job/node.h"
#include "client/job/packing.h"
#include "common/messages.h"
#include "common/module/bundle.h"
#include "common/module/code.h"
#include "common/module/cubin.h"
#include "common/module/entry.h"
#include "common/module/manifest.h"
#include "common/output_file.h"

namespace gantry::cli {
namespace {

using job::Node;

struct Recipe {
  v1::Bundle manifest;
  std::vector<std::string> files;  // One for each variant.
};

std::uint32_t pack_u32(const Node& node) {
  const auto bits = job::to_bits(ScalarType::kU32, node.number());
  if (!bits.ok()) node.fail(bits.status().message());
  return bits.ok() ? *bits : 0;
}

std::string pack_constant(const Node& node) {
  const auto number = job::to_number(node.scalar());
  if (!number.ok()) node.fail(number.status().message());
  if (!number.ok()) return {};
  // Without its point, -0.0 would be read as an integer and lose its sign.
  const std::string text = format_number(*number);
  return text == "-0" ? "-0.0" : text;
}

template <typename Field, typename Read>
void take_list(const Node& node, Field* field, Read read) {
  const auto values = node.list(read);
  field->Add(values.begin(), values.end());
}

template <typename Field, typename Read>
void take_map(const Node& node, Field* field, Read read) {
  const auto values = node.map(read);
  field->insert(values.begin(), values.end());
}

std::string take_variant(const Node& node, v1::BundleVariant& variant) {
  node.allow_keys({"file", "entry", "hints", "constants", "disjoint", "when", "args", "block", "cluster",
                   "grid_counts_clusters", "shared_bytes", "cooperative", "waits", "scratch"});
  variant.set_entry(node.optional("entry").string());
  take_map(node.optional("hints"), variant.mutable_hints(), pack_u32);
  take_map(node.optional("constants"), variant.mutable_constants(), pack_constant);
  take_list(node.optional("disjoint"), variant.mutable_disjoint(), &Node::string);
  take_list(node.optional("when"), variant.mutable_when(), &Node::string);
  take_list(node.optional("args"), variant.mutable_args(), &Node::string);
  take_list(node.optional("block"), variant.mutable_block(), pack_u32);
  take_list(node.optional("cluster"), variant.mutable_cluster(), pack_u32);
  variant.set_grid_counts_clusters(node.optional("grid_counts_clusters").boolean());
  variant.set_shared_bytes(pack_u32(node.optional("shared_bytes")));
  variant.set_cooperative(node.optional("cooperative").boolean());
  variant.set_waits(node.optional("waits").boolean());
  take_map(node.optional("scratch"), variant.mutable_scratch(), pack_u32);
  return node.required("file").string();
}

Result<Recipe> parse_recipe(const Json& json) {
  Status first_error;
  const Node root(json, first_error);
  root.allow_keys({"name", "params", "variants"});
  Recipe recipe;
  recipe.manifest.set_name(root.required("name").string());
  take_list(root.required("params"), recipe.manifest.mutable_params(), &Node::string);
  recipe.files = root.required("variants").list([&](const Node& node) {
    return take_variant(node, *recipe.manifest.add_variants());
  });
  GANTRY_TRY(first_error);
  return recipe;
}

// Finds the mistakes that a daemon would, as far as they show without a GPU or a compiler.
Status check_variant(const Signature& signature, v1::BundleVariant variant, std::string_view code) {
  GANTRY_TRY(module::architectures_of(code));
  module::add_default_args(signature, module::is_tile_code(code), variant);
  const auto parsed = module::parse_variant(signature, variant);
  GANTRY_TRY(parsed);
  const module::CodeKind kind = module::kind_of(code);
  if (kind == module::CodeKind::kSource && variant.entry().empty()) return invalid("source needs an entry");
  if (kind != module::CodeKind::kCubin) return {};
  const auto cubin = module::Cubin::read(code).value();
  const auto symbol = module::find_entry(variant.entry(), cubin.kernels());
  GANTRY_TRY(symbol);
  const auto sizes = cubin.param_sizes(*symbol);
  return sizes ? parsed->check_params(*sizes) : Status();
}

Result<module::Bundle> check_bundle(std::string_view file) {
  auto bundle = module::read_bundle(file);
  GANTRY_TRY(bundle);
  const v1::Bundle& manifest = bundle->manifest;
  const auto signature = Signature::parse(std::vector(manifest.params().begin(), manifest.params().end()));
  GANTRY_TRY(signature);
  for (int i = 0; i < manifest.variants_size(); ++i) {
    GANTRY_TRY(within(fmt::format("variants[{}]", i), check_variant(*signature, manifest.variants(i),
                                                                    bundle->code_of(manifest.variants(i)))));
  }
  return bundle;
}

// The manifest is written with its keys sorted, so that the same input gives the same bytes.
std::string manifest_text(const v1::Bundle& manifest) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  static_cast<void>(google::protobuf::util::MessageToJsonString(manifest, &text, options));
  return nlohmann::json::parse(text).dump();
}

Result<std::string> make_bundle(const std::filesystem::path& path, const Json& json) {
  auto recipe = parse_recipe(json);
  GANTRY_TRY(recipe);
  std::string code;
  std::map<std::string, std::size_t> offsets;
  for (int i = 0; i < recipe->manifest.variants_size(); ++i) {
    const auto bytes = job::read_source_file(path.parent_path() / recipe->files[i]);
    GANTRY_TRY(bytes);
    GANTRY_TRY(module::check_file_name(*bytes, recipe->files[i]));
    const auto [placed, is_new] = offsets.try_emplace(*bytes, code.size());
    if (is_new) code += *bytes;
    if (code.size() > job::kMaxSourceBytes)
      return invalid("the files take more than {} bytes", job::kMaxSourceBytes);
    recipe->manifest.mutable_variants(i)->set_offset(placed->second);
    recipe->manifest.mutable_variants(i)->set_size(bytes->size());
  }
  return module::write_bundle(manifest_text(recipe->manifest), code);
}

// A reader, such as `gantry reload --watch`, sees the old file or the new one.
Status replace_file(const std::filesystem::path& path, std::string_view bytes) {
  auto file = OutputFile::create(path);
  GANTRY_TRY(file);
  GANTRY_TRY(file->append(bytes));
  return file->commit();
}

int pack_bundle(const PackOptions& options, const Json& json) {
  const auto file = make_bundle(options.input, json);
  const auto bundle = file.ok() ? check_bundle(*file) : file.status();
  if (!bundle.ok()) return complain(within(options.input, bundle.status()));
  if (const Status written = replace_file(options.output, *file); !written.ok()) return complain(written);
  return conclude(fmt::format(
      "packed {} into {}", counted(bundle->manifest.variants_size(), "variant", "variants"), options.output));
}

int show_bundle(const std::string& path, std::string_view file) {
  if (module::kind_of(file) != module::CodeKind::kBundle)
    return complain(invalid("{}: it is not a bundle or a model file", path));
  const auto bundle = check_bundle(file);
  if (!bundle.ok()) return complain(within(path, bundle.status()));
  return conclude(nlohmann::json::parse(manifest_text(bundle->manifest)).dump(2));
}

int pack_description(const PackOptions& options, const Json& json) {
  auto description = job::parse_description(json);
  if (description.ok())
    job::resolve_paths(description->job, std::filesystem::path(options.input).parent_path());
  const Status packed =
      description.ok() ? job::pack_model(*description, options.output) : description.status();
  if (!packed.ok()) return complain(within(options.input, packed));
  return conclude(fmt::format("packed a model of {} into {}",
                              counted(description->sizes.size(), "size", "sizes"), options.output));
}

int show_model(const std::string& path, InputFile input) {
  const auto file = model::File::open(path, std::move(input));
  const Status checked =
      file.ok() ? file->read_weights([](auto... /*piece*/) { return Status(); }) : file.status();
  return checked.ok() ? conclude(model_file_json(*file).dump(2)) : complain(checked);
}

// A model file on a disk may have any size. Anything else is read whole, up to the limit for a bundle.
Result<InputFile> open_pack_input(const std::string& path) {
  if (std::error_code problem; std::filesystem::is_regular_file(path, problem)) {
    if (auto input = InputFile::open(path); input.ok() && model::File::recognises(*input)) return input;
  }
  auto bytes = detail::read_limited(
      path, job::kMaxSourceBytes,
      "which only a model file on a disk may be, and this is a pipe or does not start as one does");
  GANTRY_TRY(bytes);
  return InputFile::in_memory(std::move(*bytes));
}

int refuse_pack_input(const std::string& path, std::string_view what) {
  return complain(invalid("{} is {}; give a JSON file that lists the variants or describes a model, or "
                          "--show for a bundle or a model file",
                          path, what),
                  kExitUsage);
}

}  // namespace

int pack_command(const PackOptions& options) {
  auto input = open_pack_input(options.input);
  if (!input.ok()) return complain(input.status(), kExitUsage);
  if (model::File::recognises(*input))
    return options.show ? show_model(options.input, std::move(*input))
                        : refuse_pack_input(options.input, "a model file");
  const std::string text = input->read_up_to(0, input->size()).value();
  if (options.show) return show_bundle(options.input, text);
  if (const module::CodeKind kind = module::kind_of(text); kind != module::CodeKind::kSource)
    return refuse_pack_input(options.input, module::describe(kind));
  const auto json = parse_json(text);
  if (!json.ok()) return complain(within(options.input, json.status()));
  return job::is_description(*json) ? pack_description(options, *json) : pack_bundle(options, *json);
}

}  // namespace gantry::cli

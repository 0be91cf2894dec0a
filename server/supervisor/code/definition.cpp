#include "server/supervisor/code/definition.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "common/kernel_source.h"
#include "common/messages.h"
#include "common/module/bundle.h"
#include "common/module/code.h"
#include "common/module/manifest.h"
#include "common/sha256.h"
#include "common/text.h"
#include "gantry/launch.h"
#include "server/compile/tools/tools.h"

namespace gantry::supervisor {
namespace {

using module::CodeKind;

// A kernel may say what a pointer points to where its bundle does not, and the other way round.
bool agree(const Signature& declared, const Signature& bundled) {
  return std::ranges::equal(declared.params(), bundled.params(), [](Param left, Param right) {
    if (!left.pointee || !right.pointee) left.pointee = right.pointee = std::nullopt;
    return left.to_string() == right.to_string();
  });
}

Result<module::Bundle> as_bundle(v1::KernelDefinition& kernel) {
  const CodeKind kind = module::kind_of(kernel.code());
  const auto declared = signature_of(kernel);
  if (kind != CodeKind::kBundle) {
    GANTRY_TRY(declared);
    if (const auto constant = std::ranges::find(declared->params(), ParamKind::kConstant, &Param::kind);
        constant != declared->params().end()) {
      return invalid("'{}' cannot change {}; leave it out, or pack a module for each value into a bundle",
                     constant->to_string(), module::describe(kind));
    }
    module::Bundle bundle{.manifest = {}, .manifest_text = {}, .code = kernel.code()};
    v1::BundleVariant& only = *bundle.manifest.add_variants();
    only.set_size(kernel.code().size());
    only.set_entry(kernel.entry());
    return bundle;
  }
  auto bundle = module::read_bundle(kernel.code());
  GANTRY_TRY(bundle);
  const auto& params = bundle->manifest.params();
  const auto own = Signature::parse(std::vector(params.begin(), params.end()));
  GANTRY_TRY(own);
  if (!kernel.params().empty() && declared.ok() && !agree(*declared, *own)) {
    return invalid("the bundle declares ({}), which differs from the kernel's params ({})",
                   fmt::join(own->declarations(), ", "), fmt::join(declared->declarations(), ", "));
  }
  if (kernel.params().empty()) *kernel.mutable_params() = params;
  if (kernel.entry().empty()) kernel.set_entry(bundle->manifest.name());
  return bundle;
}

// What is found out once about each piece of code, which several variants may share.
struct Piece {
  Status runs;
  bool is_tile = false;
  std::string assembler{};
};

Piece examine(std::string_view code, const std::string& target) {
  Piece piece{module::check_target(code, target), module::is_tile_code(code)};
  if (piece.runs.ok() && compile::Assembler::is_needed_for(module::kind_of(code))) {
    const auto assembler = compile::Assembler::find(module::kind_of(code));
    const auto version = assembler.ok() ? assembler->version() : assembler.status();
    piece.runs = version.status();
    if (version.ok()) piece.assembler = *version;
  }
  return piece;
}

// Source in a bundle is compiled against what it is passed, and sees every constant.
void declare_for_source(const Signature& signature, const module::BundleVariant& variant,
                        protocol::CompileRequest& request) {
  const std::vector<std::uint64_t> values = variant.values(signature);
  for (std::size_t i = 0; i < variant.args.size(); ++i) {
    const module::Passed& arg = variant.args[i];
    Param param = arg.as;
    if (param.name.empty()) param.name = fmt::format("gantry_arg{}", i);
    request.mutable_kernel()->add_params(param.to_string());
    for (std::size_t part = 0; part <= std::size_t{2} * param.rank; ++part)
      request.add_values(arg.is_literal ? 1 : values[arg.index + part]);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (signature.params()[i].is_passed()) continue;
    request.mutable_kernel()->add_params(signature.params()[i].to_string());
    request.add_values(values[i]);
  }
}

// Checks code that is not source. A compiled module counts as a bundle of one variant. The kernel gets the
// bundle's parameters and name, and the program gets the variants that the target can run, whose offsets
// count from the start of the kernel's code. Gives the text that the digest must cover beside the kernel.
Result<std::string> open_bundle(v1::KernelDefinition& kernel, const std::string& target,
                                protocol::Program& program) {
  auto bundle = as_bundle(kernel);
  GANTRY_TRY(bundle);
  const auto signature = signature_of(kernel);
  GANTRY_TRY(signature);
  std::map<std::uint32_t, Piece> pieces;
  std::multimap<std::uint32_t, v1::BundleVariant*, std::greater<>> by_strength;
  std::set<std::string> assemblers;
  Status none_runs;
  bool has_source = false;
  for (int i = 0; i < bundle->manifest.variants_size(); ++i) {
    v1::BundleVariant& variant = *bundle->manifest.mutable_variants(i);
    const auto about = [&](const Status& status) {
      return bundle->manifest_text.empty() ? status : within(fmt::format("variants[{}]", i), status);
    };
    const std::string_view code = bundle->code_of(variant);
    const auto [known, is_new] = pieces.try_emplace(variant.offset());
    const Piece& piece = is_new ? known->second = examine(code, target) : known->second;
    module::add_default_args(*signature, piece.is_tile, variant);
    const auto parsed = module::parse_variant(*signature, variant);
    GANTRY_TRY(about(parsed.status()));
    has_source |= module::kind_of(code) == CodeKind::kSource;
    if (piece.runs.code() == Code::kInvalidArgument) return about(piece.runs);
    if (!piece.runs.ok()) {
      if (none_runs.ok()) none_runs = about(piece.runs);
      continue;
    }
    assemblers.insert(piece.assembler);
    variant.set_offset(code.data() - kernel.code().data());
    by_strength.emplace(parsed->strength(), &variant);
  }
  if (by_strength.empty())
    return bundle->manifest_text.empty() ? none_runs
                                         : within("the device can run no variant of the bundle", none_runs);
  if (!has_source && !kernel.options().empty())
    return invalid("options are for CUDA C++ source, and this is {}",
                   module::describe(module::kind_of(kernel.code())));
  std::string versions = fmt::format("{}", fmt::join(assemblers, " "));
  for (const auto& [strength, variant] : by_strength) {
    // A variant is known by its place, which depends on what is installed.
    versions += fmt::format(" {}", variant->offset());
    *program.add_variants() = std::move(*variant);
  }
  return versions;
}

constexpr std::size_t kMaxNameBytes = 4096;

bool may_compile_for_gpu(const v1::KernelDefinition& kernel, const Toolchain& toolchain) {
  const module::CodeKind kind = module::kind_of(kernel.code());
  // A bundle's variants may be source.
  return toolchain.target != "host" &&
         (kind == module::CodeKind::kSource || kind == module::CodeKind::kBundle);
}

bool uses_nvcc(const v1::KernelDefinition& kernel, const Toolchain& toolchain) {
  return kernel.compiler() == v1::COMPILER_NVCC && may_compile_for_gpu(kernel, toolchain);
}

std::map<std::string_view, std::string_view> in_order(
    const google::protobuf::Map<std::string, std::string>& map) {
  return {map.begin(), map.end()};
}

// Gives a text of everything that can change the compiled code, and nothing else. Each field has a tag and a
// length, so that no two definitions give the same text.
std::string content_of(const v1::KernelDefinition& kernel, const Signature& signature,
                       const Toolchain& toolchain) {
  std::string content;
  const auto add = [&](std::string_view tag, std::string_view text) {
    content.append(fmt::format("{} {}:", tag, text.size())).append(text) += '\n';
  };
  add("target", toolchain.target);
  add("compiler", toolchain.version);
  if (uses_nvcc(kernel, toolchain)) add("nvcc", toolchain.nvcc_version);
  if (kernel.compiler() == v1::COMPILER_NVRTC && may_compile_for_gpu(kernel, toolchain)) add("nvrtc", "");
  add("entry", kernel.entry());
  add("restrict", kernel.keep_restrict() ? "keep" : "");
  add("wait", kernel.insert_wait() ? "insert" : "");
  for (const std::string& declaration : signature.declarations()) add("param", declaration);
  for (const std::string& option : kernel.options()) add("option", option);
  for (const std::string& folder : kernel.include_dirs()) add("folder", folder);
  if (!kernel.source_dir().empty()) add("source folder", kernel.source_dir());
  for (const auto& [name, value] : in_order(kernel.variables())) {
    add("variable", name);
    add("value", value);
  }
  for (const auto& [name, text] : in_order(kernel.headers())) {
    add("header", name);
    add("text", text);
  }
  add("code", kernel.code());
  return content;
}

bool reads_hints(std::string_view content) {
  return std::ranges::any_of(
      std::array{"GANTRY_DIV", "GANTRY_ASSUME", "GANTRY_UNIT_STRIDE"},
      [&](const char* macro) { return content.find(macro) != std::string_view::npos; });
}

bool may_load_cubins(const Identity& caller, const Settings& settings) {
  return caller.administrator || settings.allow_cubins;
}

// A recorded kernel counts as a bundle of one variant, as a compiled module does.
Status add_only_variant(const Signature& signature, protocol::Program& program) {
  v1::BundleVariant& only = *program.add_variants();
  module::add_default_args(signature, false, only);
  return module::parse_variant(signature, only).status();
}

}  // namespace

Status check_trust_for_recorded(const Identity& caller, const Settings& settings) {
  if (may_load_cubins(caller, settings)) return {};
  return error(
      Code::kPermissionDenied,
      "a recorded model holds cubins, which can run code as the daemon's user, so only an "
      "administrator may publish one, unless gantryd has --allow-cubins; an administrator can publish "
      "it for another identity, with --for");
}

Status check_trust(const Definition& definition, const Identity& caller, const Settings& settings) {
  if (may_load_cubins(caller, settings)) return {};
  for (const v1::BundleVariant& variant : definition.program.variants()) {
    const CodeKind kind =
        module::kind_of(std::string_view(definition.kernel.code()).substr(variant.offset(), variant.size()));
    if (kind != CodeKind::kCubin && kind != CodeKind::kFatbin) continue;
    return error(
        Code::kPermissionDenied,
        "kernel {}: {} can run code as the daemon's user, so only an administrator may load one, unless "
        "gantryd has --allow-cubins; anyone may load source, PTX and Tile IR",
        definition.kernel.name(), module::describe(kind));
  }
  return {};
}

protocol::CompileRequest compile_request(const Definition& definition,
                                         const std::vector<std::uint64_t>& values) {
  protocol::CompileRequest request;
  request.set_target(definition.toolchain.target);
  v1::KernelDefinition& kernel = *request.mutable_kernel() = definition.kernel;
  const auto& variants = definition.program.variants();
  // The compiler refuses values that do not fit the kernel.
  if (values.empty() || std::cmp_greater_equal(values.back(), variants.size())) {
    request.mutable_values()->Add(values.begin(), values.end());
    return request;
  }
  const v1::BundleVariant& variant = variants[static_cast<int>(values.back())];
  kernel.set_code(definition.kernel.code().substr(variant.offset(), variant.size()));
  kernel.set_entry(variant.entry());
  kernel.clear_params();
  kernel.clear_dynamic();
  if (module::kind_of(kernel.code()) == CodeKind::kSource)
    declare_for_source(definition.signature, module::parse_variant(definition.signature, variant).value(),
                       request);
  return request;
}

Result<SharedDefinition> define(v1::KernelDefinition kernel, const Toolchain& toolchain,
                                std::uint64_t max_source_bytes) {
  if (kernel.ByteSizeLong() > max_source_bytes)
    return over_limit("bytes of source and headers", max_source_bytes, "--max-source-bytes");
  if (kernel.headers().size() > kMaxHeaders) {
    return error(Code::kResourceExhausted,
                 "the kernel has {} headers, and the limit is {}; send only those that it includes",
                 kernel.headers().size(), kMaxHeaders);
  }
  protocol::Program program;
  const auto bundled = module::kind_of(kernel.code()) == module::CodeKind::kSource
                           ? Result<std::string>(std::string())
                           : open_bundle(kernel, toolchain.target, program);
  if (const Status status =
          bundled.ok() ? module::check_file_name(kernel.code(), kernel.file()) : bundled.status();
      !status.ok()) {
    const std::string& name = kernel.name().empty() ? kernel.entry() : kernel.name();
    return name.empty() ? status : within("kernel " + printable(shorten(name, kMaxNameBytes)), status);
  }
  if (kernel.entry().empty())
    return invalid("the kernel has no entry: give the name of its __global__ function");
  // Messages and listings show it, also to administrators.
  kernel.set_name(printable(kernel.name().empty() ? kernel.entry() : kernel.name()));
  if (std::max({kernel.name().size(), kernel.entry().size(), kernel.file().size()}) > kMaxNameBytes) {
    return invalid("a kernel's name, entry and file take at most {} bytes each", kMaxNameBytes);
  }
  auto signature = signature_of(kernel);
  if (!signature.ok()) return within("kernel " + kernel.name(), signature.status());
  if (!v1::Compiler_IsValid(kernel.compiler()))
    return invalid("kernel {}: its compiler is unknown", kernel.name());
  if (uses_nvcc(kernel, toolchain) && toolchain.nvcc_version.empty()) {
    return error(Code::kFailedPrecondition,
                 "kernel {} asks for nvcc; start gantryd with nvcc in PATH or CUDA_HOME, and g++ as `c++`",
                 kernel.name());
  }

  const std::string content = content_of(kernel, *signature, toolchain) + *bundled;
  program.set_digest(sha256(content));
  program.set_name(kernel.name());
  *program.mutable_params() = kernel.params();
  *program.mutable_dynamic() = kernel.dynamic();
  program.set_uses_hints(program.variants().empty() && reads_hints(content));
  program.set_orders_itself(kernel.orders_itself());
  program.set_cap_variants(kernel.cap_variants());
  program.set_no_replay(kernel.no_replay());
  program.set_file(printable(kernel.file()));
  return std::make_shared<const Definition>(
      Definition{std::move(kernel), std::move(signature).value(), std::move(program), toolchain});
}

bool leaves_compiler_open(const Definition& definition) {
  return definition.kernel.compiler() == v1::COMPILER_UNSPECIFIED &&
         may_compile_for_gpu(definition.kernel, definition.toolchain);
}

Result<SharedDefinition> define_recorded(const v1::KernelDefinition& given, SharedCode code,
                                         const Toolchain& toolchain) {
  // The symbols of libraries' templates are far longer than a message can show.
  constexpr std::size_t kMaxSymbolBytes = 64 << 10;
  constexpr std::size_t kShownNameBytes = 256;
  const std::string& symbol = given.entry();
  if (symbol.empty() || symbol.size() > kMaxSymbolBytes || printable(symbol) != symbol)
    return invalid("a recorded kernel's entry is a symbol of 1 to {} bytes", kMaxSymbolBytes);
  v1::KernelDefinition kernel;
  kernel.set_entry(symbol);
  kernel.set_name(printable(shorten(given.name().empty() ? symbol : given.name(), kShownNameBytes)));
  *kernel.mutable_params() = given.params();
  kernel.set_orders_itself(given.orders_itself());
  if (!code->architecture.runs_on(toolchain.target)) {
    return error(Code::kFailedPrecondition,
                 "kernel {}: it was recorded as a cubin for {}, and the device is {}", kernel.name(),
                 code->architecture.to_string(), toolchain.target);
  }

  protocol::Program program;
  auto signature = signature_of(kernel);
  GANTRY_TRY(within("kernel " + kernel.name(),
                    signature.ok() ? add_only_variant(*signature, program) : signature.status()));
  program.set_digest(sha256("recorded " + code->description.digest() +
                            content_of(kernel, *signature, {toolchain.target, ""})));
  program.set_name(kernel.name());
  *program.mutable_params() = kernel.params();
  program.set_orders_itself(kernel.orders_itself());
  program.set_recorded(true);
  return std::make_shared<const Definition>(Definition{std::move(kernel), std::move(signature).value(),
                                                       std::move(program), toolchain, std::move(code)});
}

v1::VariantInfo describe_variant(const Definition& definition, const std::vector<std::uint64_t>& values,
                                 const cache::Entry* compiled) {
  constexpr std::size_t kIdDigits = 12;
  v1::VariantInfo variant;
  variant.set_id(cache::Key{definition.program.digest(), values}.id().substr(0, kIdDigits));
  const std::vector<Param>& params = definition.signature.params();
  for (std::size_t i = 0; i < std::min(params.size(), values.size()); ++i) {
    const Param& param = params[i];
    if (param.has_hint() && values[i] == kEqualsOne) {
      (*variant.mutable_constants())[param.name] = "1";
    } else if (param.has_hint()) {
      (*variant.mutable_hints())[param.name] = values[i];
    }
    if (!param.is_passed())
      (*variant.mutable_constants())[param.name] = format_number(decode(param.type, values[i]));
  }
  if (compiled != nullptr)
    variant.set_compile_seconds(static_cast<double>(compiled->compile_microseconds()) / 1e6);
  return variant;
}

}  // namespace gantry::supervisor

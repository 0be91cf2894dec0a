#include "server/compile/module/module_compiler.h"

#include <algorithm>

#include "common/errors.h"
#include "common/files.h"
#include "common/module/cubin.h"
#include "common/module/entry.h"
#include "common/module/fatbin.h"
#include "common/process.h"
#include "server/compile/ptx/features.h"
#include "server/compile/ptx/pdl.h"
#include "server/compile/ptx/ptx.h"
#include "server/compile/ptx/variables.h"
#include "server/compile/tools/tools.h"
#include "server/compile/unit/refusals.h"
#include "server/compile/unit/text.h"

namespace gantry::compile {
namespace {

using module::CodeKind;

// Makes a cubin of PTX or Tile IR.
Result<std::string> assemble(std::string_view code, const std::string& architecture,
                             const std::filesystem::path& scratch) {
  const CodeKind kind = module::kind_of(code);
  const auto assembler = Assembler::find(kind);
  GANTRY_TRY(assembler);
  const std::string input = kind == CodeKind::kPtx ? "module.ptx" : "module.tilebc";
  GANTRY_TRY(write_file(scratch / input, code));
  const auto run =
      run_tool(scratch, {assembler->program, "--gpu-name", architecture, "-o", "module.cubin", input});
  GANTRY_TRY(run);
  if (run->status == 0) return read_file(scratch / "module.cubin");
  std::string_view cause = "; the bytecode may be cut short, damaged, or newer than it";
  if (kind == CodeKind::kPtx)
    cause = std::ranges::count(code, '{') > std::ranges::count(code, '}') ? "; the PTX is cut short" : "";
  return invalid("{} {}{}\n{}", assembler->program.filename().string(), describe_exit(run->status), cause,
                 run->log);
}

Status refuse_variable(std::string_view symbol) {
  return invalid(
      "'{}' is a mutable variable of the module, which would vanish at eviction; keep it in a buffer and "
      "pass that as a parameter",
      quotable(module::source_name(symbol)));
}

Result<protocol::Image> from_cubin(std::string_view code, const std::string& entry) {
  const auto cubin = module::Cubin::read(code);
  GANTRY_TRY(cubin);
  const auto symbol = module::find_entry(entry, cubin->kernels());
  GANTRY_TRY(symbol);
  protocol::Image image;
  image.set_code(std::string(code));
  image.set_symbol(*symbol);
  return image;
}

// Whether compilers and CUDA's libraries keep the name for themselves.
bool is_reserved(std::string_view name) {
  return name.starts_with("__") || name.starts_with('$') || name.starts_with("cuda::") ||
         name.starts_with("thrust::");
}

// A cubin holds a __constant__ variable that has no value as zeros, and does not say which kernels read it.
void warn_of_zero_constants(const module::Cubin& cubin, protocol::Image& image) {
  constexpr int kMaxWarnings = 8;
  for (const std::string& symbol : cubin.zero_constants()) {
    const std::string name = module::source_name(symbol);
    if (is_reserved(name)) continue;
    image.add_warnings(
        fmt::format("the module's __constant__ variable '{}' is all zeros, and Gantry cannot set it; if a "
                    "host program used to fill it, give it a value in the source, or pass it as a parameter",
                    quotable(name)));
    if (image.warnings_size() == kMaxWarnings) return;
  }
}

// Takes a cubin that a client supplied. A cubin does not say what is const, but a variable with no value can
// hardly be.
Result<protocol::Image> from_given_cubin(std::string_view code, const std::string& entry) {
  auto image = from_cubin(code, entry);
  GANTRY_TRY(image);
  const auto cubin = module::Cubin::read(code);
  for (const std::string& variable : cubin->uninitialized_variables()) {
    if (!is_reserved(variable)) return refuse_variable(variable);
  }
  warn_of_zero_constants(*cubin, *image);
  return image;
}

bool is_mutable(const Ptx::Variable& variable, const Ptx::Uses& uses) {
  return variable.managed || uses.written ||
         (!variable.initialized && (variable.constant_bank ? uses.any : uses.escapes));
}

Result<protocol::Image> from_ptx(const v1::KernelDefinition& kernel, std::string target,
                                 const std::filesystem::path& scratch) {
  const std::string_view bytes = kernel.code();
  // NVRTC counts a terminator in the size of its PTX, so many files have one.
  auto text = clean_source(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
  GANTRY_TRY(text);
  GANTRY_TRY(set_variables(*text, {kernel.variables().begin(), kernel.variables().end()}));
  const Ptx ptx(*text);
  // The assembler would only report a function of the device's runtime as unresolved.
  if (const auto symbol = module::find_entry(kernel.entry(), ptx.entries()); symbol.ok())
    GANTRY_TRY(refuse_missing_features(ptx, *symbol));
  const auto architectures = module::architectures_of(*text);
  GANTRY_TRY(architectures);
  if (const char suffix = architectures->front().suffix; suffix != 0) target += suffix;
  const auto cubin = assemble(*text, target, scratch);
  GANTRY_TRY(cubin);
  auto image = from_cubin(*cubin, kernel.entry());
  GANTRY_TRY(image);
  // Without the entry's body, a wait or a read of %gridid would go unseen.
  if (!ptx.is_entry(image->symbol()))
    return invalid("cannot find the body of {} in the PTX", image->symbol());
  const std::set<std::string_view> reached = ptx.reached_from(image->symbol());
  for (const Ptx::Variable& variable : ptx.variables()) {
    if (!reached.contains(variable.symbol) || !is_mutable(variable, ptx.uses(variable.symbol))) continue;
    return variable.constant_bank ? refuse_unset_constant(module::source_name(variable.symbol))
                                  : refuse_variable(variable.symbol);
  }
  image->set_ptx(*text);
  if (finish_ptx(*image, target, {kernel.insert_wait(), kernel.keep_restrict()})) {
    const auto safe = assemble(image->ptx(), target, scratch);
    GANTRY_TRY(safe);
    GANTRY_TRY(from_cubin(*safe, image->symbol()));
    image->set_code(*safe);
  }
  return image;
}

// The members of a fatbin are built from one source, so PTX that is not compressed speaks for the cubins too.
bool reads_grid_id(const module::FatbinMember& member, const std::string& entry) {
  if (module::kind_of(member.code) != CodeKind::kPtx) return false;
  const Ptx ptx(member.code);
  const auto symbol = module::find_entry(entry, ptx.entries());
  return symbol.ok() && ptx.reads_grid_id(*symbol);
}

Result<protocol::Image> from_fatbin(const std::string& code, const std::string& entry,
                                    const std::string& target) {
  const auto members = module::read_fatbin(code);
  GANTRY_TRY(members);
  const auto& best = *std::ranges::max_element(*members, {}, [&](const module::FatbinMember& member) {
    const module::Architecture& built = member.architecture;
    return std::tuple(built.runs_on(target), !built.is_ptx, built.number, built.suffix != 0);
  });
  Result<protocol::Image> image = protocol::Image();
  if (module::kind_of(best.code) == CodeKind::kCubin) {
    image = from_given_cubin(best.code, entry);
    GANTRY_TRY(image);
  } else {
    // The driver will decompress the member or compile its PTX, and the worker looks for the entry then.
    image->set_code(code);
    image->set_symbol(entry);
  }
  image->set_reads_grid_id(std::ranges::any_of(
      *members, [&](const module::FatbinMember& member) { return reads_grid_id(member, entry); }));
  return image;
}

Result<protocol::Image> make_image(const v1::KernelDefinition& kernel, const std::string& target,
                                   const std::filesystem::path& scratch) {
  const CodeKind kind = module::kind_of(kernel.code());
  if (kind != CodeKind::kPtx && kernel.insert_wait() && has_pdl(target))
    return invalid("insert_wait needs CUDA C++ or PTX, and this kernel is machine code");
  if (kind != CodeKind::kPtx && !kernel.variables().empty())
    return invalid("`variables` needs CUDA C++ or PTX, and this kernel is machine code");
  switch (kind) {
    case CodeKind::kPtx:
      return from_ptx(kernel, target, scratch);
    case CodeKind::kFatbin:
      return from_fatbin(kernel.code(), kernel.entry(), target);
    case CodeKind::kCubin:
      return from_given_cubin(kernel.code(), kernel.entry());
    case CodeKind::kTileIr: {
      const auto cubin = assemble(kernel.code(), target, scratch);
      GANTRY_TRY(cubin);
      return from_cubin(*cubin, kernel.entry());
    }
    case CodeKind::kSource:
    case CodeKind::kBundle:
      break;
  }
  return error(Code::kInternal, "{} is not a compiled module", module::describe(kind));
}

}  // namespace

Result<protocol::Image> compile_module(const protocol::CompileRequest& request,
                                       const std::filesystem::path& scratch) {
  GANTRY_TRY(module::check_target(request.kernel().code(), request.target()));
  auto image = make_image(request.kernel(), request.target(), scratch);
  if (!image.ok()) return Status(image.status().code(), fit_message(image.status().message()));
  // Unloading tile code while another thread launches can crash the driver.
  image->set_resident(module::is_tile_code(image->code()));
  return image;
}

}  // namespace gantry::compile

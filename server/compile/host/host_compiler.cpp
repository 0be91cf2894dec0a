#include "server/compile/host/host_compiler.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cstdlib>

#include "common/errors.h"
#include "common/files.h"
#include "common/module/entry.h"
#include "common/process.h"
#include "server/compile/host/object_file.h"
#include "server/compile/tools/tools.h"
#include "server/compile/unit/options.h"
#include "server/compile/unit/refusals.h"
#include "server/compile/unit/source.h"

namespace gantry::compile {
namespace {

// These limits are an H100's.
constexpr std::uint64_t kMaxThreads = 1024;
constexpr std::uint64_t kMaxStaticSharedBytes = 48 << 10;
constexpr std::uint64_t kMaxSharedBytes = 227 << 10;

// This folder lies in the scratch folder.
constexpr std::string_view kOwnHeaders = "gantry-own-headers/";

// The prelude already has what a kernel takes from these headers.
constexpr auto kInPrelude =
    std::to_array<std::string_view>({"cmath", "math.h", "cuda.h", "cuda_runtime.h", "cuda_runtime_api.h",
                                     "device_launch_parameters.h", "vector_functions.h", "vector_types.h"});

// These exist as files that give an error, so that a toolkit installed among the system's headers is never
// read.
constexpr auto kNeedGpu = std::to_array<std::string_view>(
    {"cooperative_groups.h", "cooperative_groups/reduce.h", "cub/cub.cuh", "cuda/atomic", "cuda/barrier",
     "cuda/pipeline", "cuda/ptx", "cuda_fp8.h", "cuda_pipeline.h", "curand_kernel.h", "mma.h"});

Status write_own_headers(const Unit& unit) {
  const std::filesystem::path own = unit.scratch / kOwnHeaders;
  for (const EmbeddedFile& file : host_headers()) GANTRY_TRY(write_header(own / file.name, file.text));
  for (const std::string_view name : kInPrelude) GANTRY_TRY(write_header(own / name, ""));
  for (const std::string_view name : kNeedGpu) {
    GANTRY_TRY(write_header(
        own / name,
        fmt::format("#error \"{} needs the cuda device; guard it with #ifdef __CUDA_ARCH__\"\n", name)));
  }
  return {};
}

// The exit statuses of env, through which run_tool() starts a program.
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// Runs `c++` in `folder`, and gives what it printed. If the code does not compile, that text is the message
// of an INVALID_ARGUMENT.
Result<std::string> run_cxx(const std::filesystem::path& folder, const std::vector<std::string>& arguments) {
  std::vector<std::string> command{"c++"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const auto run = run_tool(folder, command);
  GANTRY_TRY(run);
  const auto& [status, text] = *run;
  if (status == 0) return text;
  if (status == kCannotRun || status == kNotFound) {
    return error(Code::kFailedPrecondition, "the host device needs g++ 12 or later, as `c++` in PATH: {}",
                 text);
  }
  if (status != EXIT_FAILURE) return error(Code::kInternal, "c++ {}\n{}", describe_exit(status), text);
  return Status(Code::kInvalidArgument, text);
}

std::vector<std::string> compile_arguments(const Unit& unit, const char* standard) {
  std::vector<std::string> words{
      "-c", "-xc++", unit.headers.source_folder / kSourceFile, "-o", "kernel.o", "-pipe", standard, "-O2",
      "-fPIC",
      // The prelude has concepts, even as C++17.
      "-fconcepts",
      // Device code takes these for granted.
      "-fno-strict-aliasing", "-fno-math-errno", "-fno-exceptions", "-fno-rtti", "-Wno-narrowing",
      "-fno-threadsafe-statics", "-fno-extern-tls-init",
      // Results are the same on every CPU.
      "-ffp-contract=off",
      // Variants share nothing, and can be unloaded.
      "-fno-gnu-unique", "-fvisibility=hidden",
      // The object file holds what the entry and static constructors reach, with each variable as it was
      // declared.
      "-fwhole-program", "-ffunction-sections", "-fdata-sections", "-fno-ipa-reference-addressable",
      // A large frame hits its fiber's guard page.
      "-fstack-clash-protection", "-fno-stack-protector", "-U_FORTIFY_SOURCE",
      // Errors point at the user's line, not into a macro.
      "-w", "-fmax-errors=20", "-ftrack-macro-expansion=0", "-fdiagnostics-plain-output"};
  const auto folders = unit.headers.first_folders();
  for (const std::filesystem::path& folder : folders) words.push_back("-I" + folder.string());
  words.push_back(fmt::format("-I{}", kOwnHeaders));
  if (!unit.headers.searches_source_folder(folders))
    words.push_back("-idirafter" + unit.headers.source_folder.string());
  return words;
}

// Macros come after the prelude, where one such as `x` cannot break it.
std::string whole_source(const Unit& unit) {
  std::string text = fmt::format(
      "#include <gantry_host/prelude.h>{}#include <assert.h>\n{}{}"
      "extern \"C\" [[gnu::externally_visible, gnu::visibility(\"default\")]] const gantry_host::Kernel {} = "
      "gantry_host::kExported<({})>;\n",
      begin_part("<command-line>") + macro_directives(unit.options), unit.source, begin_part(kEntryPart),
      kKernelSymbol, unit.address);
  // A variable that gets a value stays in the object file, to be checked even if the entry ignores it.
  int count = 0;
  for (const auto& [name, value] : unit.variables)
    text +=
        fmt::format("extern \"C\" [[gnu::used]] auto* const {}{} = &::{};\n", kKeptVariable, count++, name);
  return text;
}

Status run_step(const Unit& unit, const std::vector<std::string>& arguments) {
  const auto outcome = run_cxx(unit.scratch, arguments);
  if (outcome.ok()) return {};
  std::string log = outcome.status().message();
  boost::replace_all(log, (unit.headers.source_folder / kSourceFile).string(), kPreludePart);
  boost::erase_all(log, kOwnHeaders);
  // The prelude can catch `asm` but not `__asm__`, which the C library's headers need.
  if (log.find("Assembler messages") != std::string::npos || log.find("'asm'") != std::string::npos) {
    log += "note: inline PTX needs the cuda device; guard it with #ifdef __CUDA_ARCH__\n";
  }
  if (mentions(unit, "<<<")) {
    log +=
        "note: a file with host code, such as a <<<launch>>>, needs the cuda device and nvcc; no device has "
        "dynamic parallelism, in which a kernel launches a kernel\n";
  }
  for (const char* library : {"cuda", "cub/", "thrust/", "cooperative_groups/"}) {
    if (log.find(fmt::format("fatal error: {}", library)) != std::string::npos) {
      log += "note: if this header is the CUDA toolkit's, it needs the cuda device\n";
    }
  }
  return {outcome.status().code(), log};
}

Status check(const Unit& unit, const ObjectFacts& facts) {
  if (!facts.is_global) return invalid("entry '{}' is not a __global__ function", unit.entry);
  if (!facts.mutable_variables.empty()) {
    return invalid(
        "'{}' is a mutable __device__ or static variable, which would differ between variants "
        "and vanish at eviction; keep it in a buffer and pass that as a parameter, or declare it const",
        facts.mutable_variables.front());
  }
  for (const ConstantVariable& variable : facts.constants) {
    const auto is_for_it = [&](const auto& given) { return module::has_name(variable.symbol, given.first); };
    if (!variable.has_value && std::ranges::none_of(unit.variables, is_for_it))
      return refuse_unset_constant(module::source_name(variable.symbol));
  }
  if (facts.static_shared_bytes > kMaxStaticSharedBytes) {
    return invalid("entry '{}' uses {} bytes of static shared memory; above {}, use `extern __shared__`",
                   unit.entry, facts.static_shared_bytes, kMaxStaticSharedBytes);
  }
  return {};
}

Status set_constants(const Unit& unit, const ObjectFacts& facts, std::string& object) {
  for (const auto& given : unit.variables) {
    const auto& [name, value] = given;
    const auto variable = std::ranges::find_if(facts.constants, [&](const ConstantVariable& each) {
      return module::has_name(each.symbol, given.first);
    });
    if (variable == facts.constants.end()) return refuse_value_for(name);
    if (variable->size != value.size()) return refuse_value_of_size(name, variable->size, value.size());
    set_constant(object, *variable, value);
  }
  return {};
}

// Defines gantry_host::Facts, and gives all `extern __shared__` arrays one address.
std::string linked_assembly(const ObjectFacts& facts) {
  const auto label = [](std::string_view name) {
    return fmt::format(".globl \"{0}\"\n.hidden \"{0}\"\n\"{0}\":\n", name);
  };
  std::string text =
      fmt::format(".section .rodata\n.balign 4\n{}.long {}, {}\n", label("gantry_facts"),
                  std::min(facts.launch_bound.value_or(kMaxThreads), kMaxThreads), facts.static_shared_bytes);
  if (facts.dynamic_shared.empty()) return text;
  text += ".section .tbss,\"awT\",%nobits\n.balign 1024\n";
  for (const std::string& name : facts.dynamic_shared) text += label(name);
  return text + fmt::format(".zero {}\n", kMaxSharedBytes);
}

}  // namespace

Result<protocol::Image> compile_for_host(const Unit& unit) {
  protocol::Image image;
  image.set_symbol(std::string(kKernelSymbol));
  image.set_source(whole_source(unit));
  GANTRY_TRY(write_own_headers(unit));
  GANTRY_TRY(write_file(unit.scratch / unit.headers.source_folder / kSourceFile, image.source()));
  Status compiled = run_step(unit, compile_arguments(unit, "-std=c++20"));
  // The host device takes C++20 whatever the options say, so C++17 is only for source that needs it.
  if (compiled.code() == Code::kInvalidArgument && is_cxx17(unit))
    compiled = run_step(unit, compile_arguments(unit, "-std=c++17"));
  GANTRY_TRY(compiled);

  auto object = read_file(unit.scratch / "kernel.o");
  GANTRY_TRY(object);
  const auto facts = inspect_object(*object);
  GANTRY_TRY(facts);
  GANTRY_TRY(set_constants(unit, *facts, *object));
  GANTRY_TRY(check(unit, *facts));
  drop_constructors(*object, *facts);
  GANTRY_TRY(write_file(unit.scratch / "kernel.o", *object));

  GANTRY_TRY(write_file(unit.scratch / "facts.s", linked_assembly(*facts)));
  GANTRY_TRY(run_step(unit, {"-shared", "-o", "kernel.so", "-nostdlib",
                             "-Wl,-z,defs,-z,noexecstack,--as-needed,--gc-sections", "-Wa,--noexecstack",
                             "kernel.o", "facts.s", "-lm", "-lc", "-lgcc"}));
  auto code = read_file(unit.scratch / "kernel.so");
  GANTRY_TRY(code);
  image.set_code(std::move(code).value());
  return image;
}

Result<std::string> host_compiler_version() {
  const auto version = run_cxx("/", {"--version"});
  GANTRY_TRY(version);
  if (version->find("Free Software Foundation") == std::string::npos) {
    return error(Code::kFailedPrecondition, "the host device needs g++ 12 or later, but `c++` is {}",
                 version->substr(0, version->find('\n')));
  }
  const auto machine = run_cxx("/", {"-dumpmachine"});
  GANTRY_TRY(machine);
  return fmt::format("{} {}", version->substr(0, version->find('\n')), boost::trim_copy(*machine));
}

}  // namespace gantry::compile

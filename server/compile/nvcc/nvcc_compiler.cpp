#include "server/compile/nvcc/nvcc_compiler.h"

#include <algorithm>
#include <cctype>
#include <regex>

#include "common/errors.h"
#include "common/files.h"
#include "common/module/cubin.h"
#include "common/process.h"
#include "server/compile/host/host_compiler.h"
#include "server/compile/ptx/features.h"
#include "server/compile/ptx/pdl.h"
#include "server/compile/ptx/ptx.h"
#include "server/compile/ptx/variables.h"
#include "server/compile/tools/tools.h"
#include "server/compile/unit/options.h"
#include "server/compile/unit/source.h"

namespace gantry::compile {
namespace {

// This variable holds the entry's address, which instantiates the entry and shows its symbol in the PTX.
constexpr std::string_view kEntryVariable = "gantry_entry_address";

Result<Assembler> find_nvcc() {
  if (auto found = Assembler::named("nvcc")) return std::move(*found);
  return error(Code::kFailedPrecondition, "nvcc is not in gantryd's PATH or CUDA_HOME");
}

Result<std::string> run_nvcc(const std::filesystem::path& folder, std::vector<std::string> arguments) {
  const auto nvcc = find_nvcc();
  GANTRY_TRY(nvcc);
  arguments.insert(arguments.begin(), {nvcc->program, "--compiler-bindir=c++"});
  auto run = run_tool(folder, arguments);
  GANTRY_TRY(run);
  if (run->status == 0) return std::move(run->log);
  return invalid("{}", run->log.empty() ? "nvcc " + describe_exit(run->status) : run->log);
}

// nvcc hands its paths to a shell and splits them at commas, so it reaches the client's folders only through
// links with plain names.
Status link_folder(const Unit& unit, const std::filesystem::path& folder, const std::string& link) {
  std::error_code problem;
  std::filesystem::remove(unit.scratch / link, problem);
  std::filesystem::create_directory_symlink(folder, unit.scratch / link, problem);
  return problem ? system_error("make a link to a folder of headers", problem.value()) : Status();
}

constexpr const char* kSourceLink = "source";

Result<std::vector<std::string>> search_options(const Unit& unit,
                                                const std::vector<std::filesystem::path>& first_folders) {
  GANTRY_TRY(link_folder(unit, unit.headers.source_folder, kSourceLink));
  std::vector<std::string> words;
  for (const std::filesystem::path& folder : first_folders) {
    const std::string link = fmt::format("include{}", words.size());
    GANTRY_TRY(link_folder(unit, folder, link));
    words.push_back("-I" + link);
  }
  if (!unit.headers.searches_source_folder(first_folders))
    words.push_back(fmt::format("--compiler-options=-idirafter{}", kSourceLink));
  return words;
}

// Runs the steps of nvcc for one unit, which must outlive it.
class Nvcc {
 public:
  Nvcc(const Unit& unit, std::vector<std::string> options, std::vector<std::string> search)
      : unit_(unit), options_(std::move(options)), search_(std::move(search)) {}

  std::string source(bool drops_restrict) const {
    return begin_part(kPreludePart) + "struct __half;\nstruct __nv_bfloat16;\n" +
           (drops_restrict ? "#undef __restrict__\n#define __restrict__\n#define __restrict\n" : "") +
           unit_.source + begin_part(kEntryPart) +
           fmt::format("__device__ auto* {} = {};\n", kEntryVariable, unit_.address);
  }

  // nvcc resolves a link in the path of its input, so the input only includes the source.
  Result<std::string> to_ptx(std::string_view text) const {
    GANTRY_TRY(write_file(unit_.scratch / unit_.headers.source_folder / kSourceFile, text));
    std::vector<std::string> words = search_;
    words.insert(words.end(), {"--ptx", "--expt-relaxed-constexpr"});
    if (unit_.extended_lambda) words.emplace_back("--extended-lambda");
    auto ptx = translate("kernel.cu", fmt::format("#include \"{}/{}\"\n", kSourceLink, kSourceFile), words);
    if (ptx.ok()) return ptx;
    const std::regex input(R"(In file included from kernel\.cu:1:\n|,\n +from kernel\.cu:1)");
    return Status(ptx.status().code(), std::regex_replace(ptx.status().message(), input, ""));
  }

  // A file may hold hundreds of kernels, of which only the entry is assembled.
  Result<std::string> to_cubin(std::string_view ptx, const std::string& symbol) const {
    std::vector<std::string> words{"--cubin"};
    const auto is_plain = [](unsigned char byte) { return byte == '_' || std::isalnum(byte) != 0; };
    constexpr std::size_t kMaxArgumentBytes = 32 << 10;
    if (std::ranges::all_of(symbol, is_plain) && symbol.size() < kMaxArgumentBytes)
      words.push_back("--entries=" + symbol);
    return translate("kernel.ptx", ptx, words);
  }

 private:
  // The suffix of the input's name tells nvcc what it is.
  Result<std::string> translate(const std::string& input, std::string_view text,
                                std::vector<std::string> words) const {
    GANTRY_TRY(write_file(unit_.scratch / input, text));
    words.insert(words.end(), options_.begin(), options_.end());
    words.insert(words.end(), {input, "-o", "output"});
    GANTRY_TRY(run_nvcc(unit_.scratch, words));
    return read_file(unit_.scratch / "output");
  }

  const Unit& unit_;
  std::vector<std::string> options_;
  std::vector<std::string> search_;
};

// Takes the line of kEntryVariable out of the PTX, and gives its value.
Result<std::string> take_entry_symbol(std::string& ptx) {
  const std::string opening = fmt::format(" {} = ", kEntryVariable);
  const std::size_t at = ptx.find(opening);
  const std::size_t end = ptx.find(';', at);
  if (end == std::string::npos) return invalid("nvcc made no code for the entry");
  std::string symbol = ptx.substr(at + opening.size(), end - at - opening.size());
  const std::size_t line = ptx.rfind('\n', at);
  ptx.erase(line, end + 1 - line);
  return symbol;
}

}  // namespace

Result<protocol::Image> compile_with_nvcc(const Unit& unit,
                                          const std::vector<std::filesystem::path>& first_folders) {
  auto options = gpu_options(unit.options, unit.target);
  GANTRY_TRY(options);
  // Macros go into the source, because nvcc would split them at commas and hand them to a shell.
  const std::string macros = macro_directives(*options);
  std::erase_if(*options, [](const std::string& option) {
    return option.starts_with("--define-macro=") || option.starts_with("--undefine-macro=");
  });
  auto search = search_options(unit, first_folders);
  GANTRY_TRY(search);
  const Nvcc nvcc(unit, std::move(*options), std::move(*search));

  protocol::Image image;
  const auto compile_as = [&](bool drops_restrict) -> Status {
    image.set_source(begin_part(kOptionsPart) + macros + nvcc.source(drops_restrict));
    auto ptx = nvcc.to_ptx(image.source());
    GANTRY_TRY(ptx);
    const auto symbol = take_entry_symbol(*ptx);
    GANTRY_TRY(symbol);
    image.set_symbol(*symbol);
    image.set_ptx(std::move(*ptx));
    image.set_waits(Ptx(image.ptx()).waits(*symbol));
    return {};
  };
  const bool guess = !unit.keep_restrict && may_wait(unit);
  GANTRY_TRY(compile_as(guess));
  if (const bool must_drop = !unit.keep_restrict && image.waits();
      must_drop != guess && (must_drop || mentions(unit, "__restrict"))) {
    GANTRY_TRY(compile_as(must_drop));
  }
  GANTRY_TRY(set_variables(*image.mutable_ptx(), unit.variables));
  const Ptx ptx(image.ptx());
  if (!ptx.is_entry(image.symbol())) return invalid("entry '{}' is not a __global__ function", unit.entry);

  const Probe probe = [&](const std::string& text) -> Result<std::string> {
    return nvcc.to_ptx(image.source() + text).status().message();
  };
  GANTRY_TRY(refuse_missing_features(ptx, image.symbol()));
  GANTRY_TRY(refuse_mutable_variables(ptx, image.symbol(), unit, probe));
  finish_ptx(image, unit.target, {unit.insert_wait, unit.keep_restrict});
  auto cubin = nvcc.to_cubin(image.ptx(), image.symbol());
  GANTRY_TRY(cubin);
  // On a full disk, ptxas leaves its output cut short and reports success.
  GANTRY_TRY(module::Cubin::read(*cubin));
  image.set_code(std::move(*cubin));
  return image;
}

bool has_nvcc() { return find_nvcc().ok() && find_program("c++").has_value(); }

Result<std::string> nvcc_version() {
  const auto banner = run_nvcc("/", {"--version"});
  GANTRY_TRY(banner);
  const auto host = host_compiler_version();
  GANTRY_TRY(host);
  const std::string_view release = std::string_view(*banner).substr(banner->find("release") + 1);
  return fmt::format("nvcc r{}; {}", release.substr(0, release.find('\n')), *host);
}

Result<std::vector<std::filesystem::path>> nvcc_folders() {
  const auto nvcc = find_nvcc();
  GANTRY_TRY(nvcc);
  auto folders = nvcc->folders();
  for (const char* name : {"include", "targets"})
    folders.push_back(nvcc->program.parent_path().parent_path() / name);
  return folders;
}

}  // namespace gantry::compile

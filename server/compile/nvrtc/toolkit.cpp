#include "server/compile/nvrtc/toolkit.h"

#include <dlfcn.h>
#include <link.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "common/errors.h"
#include "server/compile/tools/tools.h"
#include "server/protocol/user_part.h"

// Each of these functions is in every NVRTC from 12.0 on.
#define GANTRY_NVRTC(name) reinterpret_cast<decltype(&(name))>(dlsym(handle, #name))

namespace gantry::compile {
namespace {

namespace fs = std::filesystem;

void* open_library(const fs::path& root) {
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
    for (const char* folder : {"lib64", "lib"}) {
      const fs::path path = root.empty() ? name : root / folder / name;
      if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
    }
  }
  return nullptr;
}

std::pair<int, int> release(void* handle) {
  std::pair<int, int> number;
  GANTRY_NVRTC(nvrtcVersion)(&number.first, &number.second);
  return number;
}

template <typename GetSize, typename Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  std::size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  if (size != 0) get(program, bytes.data());
  return bytes;
}

std::string without_terminator(std::string text) {
  std::erase(text, '\0');
  return text;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') {
      literal += fmt::format("\\{:03o}", byte);
    } else {
      literal += static_cast<char>(byte);
    }
  }
  return literal + '"';
}

// What follows `label` on its line, or nothing.
std::string_view rest_of_line(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + label.size());
  return text.substr(0, text.find('\n'));
}

}  // namespace

Result<Toolkit> Toolkit::load(const std::vector<fs::path>& roots) {
  constexpr std::string_view kCure =
      "install the CUDA toolkit, 12.4 or later, or set CUDA_HOME to its folder";
  Toolkit toolkit;
  for (auto root = roots.begin(); root != roots.end() && toolkit.handle == nullptr; ++root) {
    toolkit.handle = open_library(*root);
  }
  const link_map* loaded = nullptr;
  if (toolkit.handle == nullptr ||
      dlinfo(toolkit.handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) {
    return error(Code::kFailedPrecondition, "cannot load NVRTC (libnvrtc.so); {}", kCure);
  }
  std::error_code ignored;
  toolkit.library = fs::canonical(loaded->l_name, ignored);
  // NVRTC loads its builtins by name, which fails in a folder that the loader does not search.
  const auto [major, minor] = release(toolkit.handle);
  const fs::path folder = toolkit.library.parent_path();
  dlopen((folder / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)).c_str(), RTLD_LAZY | RTLD_LOCAL);

  std::vector<fs::path> homes = {folder.parent_path(), folder.parent_path().parent_path()};
  homes.insert(homes.end(), roots.begin(), roots.end());
  for (const fs::path& home : homes) {
    toolkit.include = fs::canonical(home / "include", ignored);
    if (!home.empty() && !ignored && fs::exists(toolkit.include / "cuda_fp16.h", ignored)) return toolkit;
  }
  return error(Code::kFailedPrecondition, "cannot find CUDA's headers for {}; {}", toolkit.library.string(),
               kCure);
}

const Result<Toolkit>& Toolkit::installed() {
  const char* home = std::getenv("CUDA_HOME");
  static const auto toolkit =
      load({home != nullptr ? home : "", "", "/usr/local/cuda", GANTRY_BUILD_TOOLKIT});
  return toolkit;
}

Result<Toolkit::Output> Toolkit::compile(const std::string& source, const std::string& entry,
                                         const std::vector<std::string>& options,
                                         const fs::path& folder) const {
  // Without --no-cache, which came with the cache in 12.9, NVRTC calls cuInit.
  std::vector<const char*> words;
  if (release(handle) >= std::pair(12, 9)) words.push_back("--no-cache");
  for (const std::string& option : options) words.push_back(option.c_str());

  const fs::path name = folder / protocol::kUserPart;
  nvrtcProgram program = nullptr;
  nvrtcResult result =
      GANTRY_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), name.c_str(), 0, nullptr, nullptr);
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, GANTRY_NVRTC(nvrtcDestroyProgram));
  if (result == NVRTC_SUCCESS) result = GANTRY_NVRTC(nvrtcAddNameExpression)(program, entry.c_str());
  if (result == NVRTC_SUCCESS) {
    result = GANTRY_NVRTC(nvrtcCompileProgram)(program, static_cast<int>(words.size()), words.data());
  }
  const char* symbol = nullptr;
  if (result == NVRTC_SUCCESS) result = GANTRY_NVRTC(nvrtcGetLoweredName)(program, entry.c_str(), &symbol);

  Output output;
  output.log = without_terminator(
      fetch(program, GANTRY_NVRTC(nvrtcGetProgramLogSize), GANTRY_NVRTC(nvrtcGetProgramLog)));
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) return error(Code::kResourceExhausted, "NVRTC: out of memory");
  if (result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION) return output;
  if (result != NVRTC_SUCCESS) {
    return error(Code::kInternal, "{}\n{}", GANTRY_NVRTC(nvrtcGetErrorString)(result), output.log);
  }
  output.ok = true;
  output.symbol = symbol;
  output.cubin = fetch(program, GANTRY_NVRTC(nvrtcGetCUBINSize), GANTRY_NVRTC(nvrtcGetCUBIN));
  output.ptx = without_terminator(fetch(program, GANTRY_NVRTC(nvrtcGetPTXSize), GANTRY_NVRTC(nvrtcGetPTX)));
  return output;
}

// NVRTC has an assembler in it but takes no PTX, and the machine may have no ptxas, or one too old for this
// PTX. So the PTX goes in as the inline assembly of an empty kernel: it closes that kernel, stands at file
// scope, and opens another for the code that NVRTC adds.
Result<std::string> Toolkit::assemble(std::string_view ptx, std::vector<std::string> options) const {
  // NVRTC writes the directives up to .address_size again, so they are cut off.
  ptx.remove_prefix(std::min(ptx.size(), ptx.find('\n', ptx.find("\n.address_size") + 1)));
  // The PTX has its line numbers, with which those of the empty kernel would clash.
  std::ranges::replace(options, "--generate-line-info", "--ptxas-options=--generate-line-info");
  const std::string source =
      fmt::format(R"(extern "C" __global__ void gantry_before() {{ asm volatile({}); }})",
                  string_literal(fmt::format("}}\n{}\n.entry gantry_after() {{", ptx)));
  auto output = compile(source, "gantry_before", options);
  GANTRY_TRY(output);
  if (!output->ok) return invalid("{}", output->log);
  return std::move(output->cubin);
}

// NVRTC tells its patch level and its build only at the top of the PTX that it writes. The headers are
// packaged apart from it, and libcu++ and CUB apart from the rest.
Result<std::string> Toolkit::version() const {
  const auto sample = compile("__global__ void sample() {}", "sample", {});
  GANTRY_TRY(sample);
  if (!sample->ok)
    return error(Code::kFailedPrecondition, "{} does not work: {}", library.string(), sample->log);
  const auto [major, minor] = release(handle);
  std::string text = fmt::format("NVRTC {}.{} V{} {}", major, minor, rest_of_line(sample->ptx, ", V"),
                                 rest_of_line(sample->ptx, "Build ID: "));
  for (const char* header :
       {"cuda_fp16.hpp", "cuda/std/__cccl/version.h", "cccl/cuda/std/__cccl/version.h"}) {
    const auto contents = fingerprint(include / header);
    if (contents.status().code() == Code::kNotFound) continue;
    GANTRY_TRY(contents);
    text += ' ' + *contents;
  }
  return text;
}

}  // namespace gantry::compile

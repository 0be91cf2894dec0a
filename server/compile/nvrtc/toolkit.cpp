#include "server/compile/nvrtc/toolkit.h"

#include <dlfcn.h>
#include <link.h>
#include <nvrtc.h>

#include <cstdlib>
#include <memory>

#include "common/errors.h"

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
  // NVRTC asks for this one by name, which fails in a folder that the loader does not search.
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
                                         const std::vector<std::string>& options) const {
  // Without --no-cache, which came with the cache in 12.9, NVRTC calls cuInit.
  std::vector<const char*> words;
  if (release(handle) >= std::pair(12, 9)) words.push_back("--no-cache");
  for (const std::string& option : options) words.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  nvrtcResult result =
      GANTRY_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "<source>", 0, nullptr, nullptr);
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

// NVRTC does not tell its patch level. The size of the library stands for it, and likewise for the headers.
Result<std::string> Toolkit::version() const {
  const auto [major, minor] = release(handle);
  std::string text = fmt::format("NVRTC {}.{}", major, minor);
  for (const fs::path& file : {library, include / "cuda_fp16.hpp"}) {
    std::error_code problem;
    text += fmt::format(" {:x}", fs::file_size(file, problem));
    if (problem) return system_error("read " + file.string(), problem.value());
  }
  return text;
}

}  // namespace gantry::compile

// The CUDA toolkit of the machine that the program runs on, which need not be the one that built it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gantry/status.h"

namespace gantry::compile {

// A loaded NVRTC and its headers. NVRTC stays loaded until the process ends, and any thread may use it.
struct Toolkit {
  struct Output {
    // The code compiled. Otherwise only `log` is set.
    bool ok = false;
    std::string log;
    std::string cubin;
    std::string ptx;
    // The entry's mangled name.
    std::string symbol;
  };

  // Takes the first NVRTC under one of `roots`, where an empty path means the dynamic loader's own search.
  // Its headers are the ones beside it, or else the first under one of `roots`.
  static Result<Toolkit> load(const std::vector<std::filesystem::path>& roots);
  // The process's toolkit, loaded once: from CUDA_HOME, the loader's search, /usr/local/cuda, or where the
  // build found one.
  static const Result<Toolkit>& installed();

  // Code that does not compile gives an Output with a log, not an error. An #include with quotes looks in
  // `folder` first.
  Result<Output> compile(const std::string& source, const std::string& entry,
                         const std::vector<std::string>& options,
                         const std::filesystem::path& folder = {}) const;
  // Makes a cubin of PTX that this NVRTC wrote with these options, and that has been edited since.
  Result<std::string> assemble(std::string_view ptx, std::vector<std::string> options) const;
  // The version covers NVRTC's build and the headers. It holds no path.
  Result<std::string> version() const;

  std::filesystem::path library;
  std::filesystem::path include;
  void* handle = nullptr;
};

}  // namespace gantry::compile

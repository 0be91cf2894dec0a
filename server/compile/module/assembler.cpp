#include "server/compile/module/assembler.h"

#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "common/errors.h"

namespace gantry::compile {

std::optional<Assembler> Assembler::named(const std::string& name) {
  const char* home = std::getenv("CUDA_HOME");
  const char* path = std::getenv("PATH");
  std::istringstream search(fmt::format("{}:{}:/usr/local/cuda/bin",
                                        home != nullptr ? home + std::string("/bin") : "",
                                        path != nullptr ? path : ""));
  for (std::string folder; std::getline(search, folder, ':');) {
    // The supervisor and the compiler work in different folders, and must find the same one.
    if (!folder.starts_with('/')) continue;
    std::error_code problem;
    const auto program = std::filesystem::canonical(std::filesystem::path(folder) / name, problem);
    const auto size = std::filesystem::file_size(program, problem);
    // A link to ccache stands for the program that comes later.
    if (!problem && program.filename() != "ccache" && access(program.c_str(), X_OK) == 0)
      return Assembler{program, fmt::format("{} {:x}", name, size)};
  }
  return std::nullopt;
}

Result<Assembler> Assembler::find(module::CodeKind kind) {
  const bool tile = kind == module::CodeKind::kTileIr;
  const std::string name = tile ? "tileiras" : "ptxas";
  if (auto found = named(name)) return std::move(*found);
  return error(Code::kFailedPrecondition, "{} needs {} in gantryd's PATH or CUDA_HOME; {}",
               module::describe(kind), name,
               tile ? "it comes with CUDA 13.3 or later, and with `pip install nvidia-cuda-tileiras`"
                    : "it comes with nvcc");
}

// Not its whole prefix, which may be a home folder.
std::vector<std::filesystem::path> Assembler::folders() const {
  const auto prefix = program.parent_path().parent_path();
  return {program, prefix / "bin", prefix / "lib", prefix / "lib64", prefix / "nvvm"};
}

}  // namespace gantry::compile

#include "server/compile/tools/tools.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <tuple>

#include "common/descriptor.h"
#include "common/errors.h"
#include "common/process.h"
#include "common/sha256.h"

namespace gantry::compile {
namespace {

std::string search_path() {
  const char* path = std::getenv("PATH");
  return path != nullptr ? path : "";
}

// `folders` are joined by colons.
std::optional<std::filesystem::path> find_in(const std::string& name, const std::string& folders) {
  std::istringstream search(folders);
  for (std::string folder; std::getline(search, folder, ':');) {
    // The supervisor and the compiler work in different folders, and must find the same one.
    if (!folder.starts_with('/')) continue;
    std::error_code missing;
    auto program = std::filesystem::canonical(std::filesystem::path(folder) / name, missing);
    // A link to ccache stands for the program that comes later.
    if (program.filename() == "ccache" && name != "ccache") continue;
    if (std::filesystem::is_regular_file(program, missing) && access(program.c_str(), X_OK) == 0)
      return program;
  }
  return std::nullopt;
}

// Reads the file in blocks, since a compiler can take over 100 MB.
Result<std::string> hash(const Descriptor& file, const std::filesystem::path& path) {
  Sha256 sum;
  std::array<char, 64 << 10> block{};
  for (ssize_t got = 0; (got = read(file.get(), block.data(), block.size())) != 0;) {
    if (got < 0 && errno != EINTR) return system_error("read " + path.string());
    if (got > 0) sum.add({block.data(), static_cast<std::size_t>(got)});
  }
  return boost::algorithm::hex_lower(sum.finish());
}

// A write changes the time of the last status change, even if the writer then restores the modification time.
auto stamp_of(const struct stat& facts) {
  return std::tuple(facts.st_dev, facts.st_ino, facts.st_size, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& name) {
  return find_in(name, search_path());
}

Result<std::string> fingerprint(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts{};
  if (!file.valid() || fstat(file.get(), &facts) != 0) return system_error("read " + path.string());

  static std::mutex mutex;
  static std::map<std::filesystem::path, std::pair<decltype(stamp_of(facts)), std::string>> known;
  const std::scoped_lock lock(mutex);
  auto& [stamp, digest] = known[path];
  if (stamp == stamp_of(facts)) return digest;
  auto fresh = hash(file, path);
  GANTRY_TRY(fresh);
  stamp = stamp_of(facts);
  digest = *fresh;
  return fresh;
}

Result<ToolRun> run_tool(const std::filesystem::path& folder, const std::vector<std::string>& arguments) {
  constexpr std::size_t kMaxLogBytes = 256 << 10;
  const Descriptor log(memfd_create("gantry-log", MFD_CLOEXEC));
  if (!log.valid()) return system_error("make the compiler's log");
  std::vector<std::string> command{"/usr/bin/env", "-i", "-C", folder, "TMPDIR=.", "CCACHE_DISABLE=1"};
  if (const char* path = std::getenv("PATH")) command.push_back(fmt::format("PATH={}", path));
  command.insert(command.end(), arguments.begin(), arguments.end());
  auto process =
      Process::spawn(command, {.descriptors = {{log.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}}});
  GANTRY_TRY(process);
  ToolRun run{process->wait(), std::string(kMaxLogBytes, '\0')};
  run.log.resize(std::max<ssize_t>(0, pread(log.get(), run.log.data(), run.log.size(), 0)));
  return run;
}

std::optional<Assembler> Assembler::named(const std::string& name) {
  const char* home = std::getenv("CUDA_HOME");
  const auto program =
      find_in(name, fmt::format("{}:{}:/usr/local/cuda/bin",
                                home != nullptr ? home + std::string("/bin") : "", search_path()));
  if (!program) return std::nullopt;
  return Assembler{*program};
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

// The program's whole prefix is not given, since that may be a home folder.
std::vector<std::filesystem::path> Assembler::folders() const {
  const auto prefix = program.parent_path().parent_path();
  return {program, prefix / "bin", prefix / "lib", prefix / "lib64", prefix / "nvvm"};
}

Result<std::string> Assembler::version() const {
  auto text = fingerprint(program);
  if (!text.ok() || program.filename() != "tileiras") return text;
  // tileiras hands its work on to these, which pip installs and upgrades apart from it.
  for (const char* helper : {"bin/ptxas", "lib/libnvvm.so.4", "nvvm/lib64/libnvvm.so.4"}) {
    if (const auto contents = fingerprint(program.parent_path().parent_path() / helper); contents.ok())
      *text += ' ' + *contents;
  }
  return text;
}

}  // namespace gantry::compile

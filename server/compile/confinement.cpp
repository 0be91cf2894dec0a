#include "server/compile/confinement.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <new>
#include <thread>

#include "common/errors.h"
#include "server/compile/compile.h"
#include "server/compile/nvcc/nvcc_compiler.h"
#include "server/compile/nvrtc/nvrtc_compiler.h"
#include "server/compile/tools/tools.h"
#include "server/sandbox/sandbox.h"

namespace gantry::compile {
namespace {

// The files that the `c++` in PATH reads. Its whole prefix is not allowed, since that may be a home folder.
std::vector<std::filesystem::path> host_compiler_folders() {
  const auto program = find_program("c++");
  if (!program) return {};
  const auto prefix = program->parent_path().parent_path();
  std::vector<std::filesystem::path> folders{*program};
  for (const char* name : {"bin", "include", "lib", "lib64", "libexec"}) folders.push_back(prefix / name);
  // A link to ccache may come before the compiler in PATH.
  if (auto ccache = find_program("ccache")) folders.push_back(std::move(*ccache));
  return folders;
}

Result<std::vector<std::filesystem::path>> compiler_folders(const protocol::CompileRequest& request) {
  const module::CodeKind kind = module::kind_of(request.kernel().code());
  if (kind == module::CodeKind::kSource) {
    if (request.target() == kHostTarget) return host_compiler_folders();
    const v1::Compiler compiler = request.kernel().compiler();
    auto folders = compiler == v1::COMPILER_NVCC ? nvcc_folders() : gpu_compiler_folders();
    if (!folders.ok() || compiler == v1::COMPILER_NVRTC) return folders;
    if (auto more = nvcc_folders(); more.ok()) {
      std::ranges::move(*more, std::back_inserter(*folders));
      std::ranges::move(host_compiler_folders(), std::back_inserter(*folders));
    }
    return folders;
  }
  if (!Assembler::is_needed_for(kind)) return std::vector<std::filesystem::path>();
  const auto assembler = Assembler::find(kind);
  GANTRY_TRY(assembler);
  return assembler->folders();
}

void (*report_no_memory)() = nullptr;

// A stack that cannot grow sets no errno, so this also tries to map some memory.
bool is_out_of_memory() {
  constexpr std::size_t kHeadroom = 8 << 20;
  return errno == ENOMEM ||
         mmap(nullptr, kHeadroom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}

void on_crash(int signal) {
  if (is_out_of_memory()) {
    report_no_memory();
    _exit(EXIT_SUCCESS);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Status confine_files(const protocol::CompileRequest& request, const std::filesystem::path& scratch) {
  const rlimit none{};
  if (setrlimit(RLIMIT_CORE, &none) != 0) return system_error("turn off core files");
  auto compiler = compiler_folders(request);
  GANTRY_TRY(compiler);
  if (chdir(scratch.c_str()) != 0 || setenv("TMPDIR", scratch.c_str(), 1) != 0) {
    return system_error("enter the compiler's scratch folder");
  }
  sandbox::Rules rules = sandbox::system_rules();
  rules.readable.insert(rules.readable.end(), compiler->begin(), compiler->end());
  rules.writable.push_back(scratch);
  return sandbox::confine(rules);
}

// PR_SET_PDEATHSIG would follow the parent's thread, not its process, and would spare our children.
void die_with_peer(int socket) {
  std::thread([socket] {
    pollfd hangup{.fd = socket, .events = 0, .revents = 0};
    while (poll(&hangup, 1, -1) < 0 && errno == EINTR) {
    }
    kill(getpgrp() == getpid() ? 0 : getpid(), SIGKILL);
  }).detach();
}

Status limit_memory(std::uint64_t bytes, void (*report)()) {
  if (bytes == 0) return {};
  report_no_memory = report;
  std::set_new_handler([] {
    report_no_memory();
    _exit(EXIT_SUCCESS);
  });
  static std::array<char, 64 << 10> handler_stack;
  const stack_t stack{.ss_sp = handler_stack.data(), .ss_flags = 0, .ss_size = handler_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGABRT, SIGSEGV}) sigaction(signal, &action, nullptr);
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(bytes, limit.rlim_max);
  return setrlimit(RLIMIT_AS, &limit) == 0 ? Status() : system_error("limit the compiler's memory");
}

}  // namespace gantry::compile

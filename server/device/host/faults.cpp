#include "server/device/host/faults.h"

#include <poll.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "common/errors.h"

namespace gantry::device::host {
namespace {

constexpr std::array kFaultSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
constexpr std::size_t kHandlerStackBytes = 64 << 10;
constexpr int kLongestStopMilliseconds = 2000;

// It lies on the stack of the thread that has stopped.
struct Crash {
  const KernelThread& thread;
  int signal;
};

thread_local KernelThread* this_kernel_thread = nullptr;
std::atomic<const Crash*> first_crash = nullptr;
std::array<struct sigaction, NSIG> earlier_actions{};

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  if (this_kernel_thread != nullptr && this_kernel_thread->launch) {
    const Crash crash{*this_kernel_thread, signal};
    const Crash* none = nullptr;
    first_crash.compare_exchange_strong(none, &crash);
    poll(nullptr, 0, kLongestStopMilliseconds);
    none = &crash;
    first_crash.compare_exchange_strong(none, nullptr);
  }
  sigaction(signal, &earlier_actions[signal], nullptr);
  // An instruction that has faulted does so again, which shows a sanitizer its address.
  if (info->si_code <= 0 || signal == SIGTRAP) std::raise(signal);
}

std::string_view cause_of(const Crash& crash) {
  if (!crash.thread.cause.empty()) return crash.thread.cause;
  if (crash.signal == SIGABRT) return "it aborted";
  if (crash.signal == SIGFPE) return "an integer division by zero, or one that overflows";
  return crash.signal == SIGSEGV || crash.signal == SIGBUS ? "an illegal memory access, or a stack overflow"
                                                           : "an illegal instruction";
}

}  // namespace

void catch_kernel_faults() {
  struct sigaction action{};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kFaultSignals) sigaction(signal, &action, &earlier_actions[signal]);
}

Status kernel_fault() {
  const Crash* crash = first_crash.load();
  if (crash == nullptr) return {};
  return error(Code::kInternal, "cannot finish a kernel: {} (SIG{})", cause_of(*crash),
               sigabbrev_np(crash->signal));
}

std::optional<FaultedLaunch> faulted_launch_of(const void* stream) {
  const Crash* crash = first_crash.load();
  if (crash == nullptr || crash->thread.stream != stream) return std::nullopt;
  return FaultedLaunch{*crash->thread.launch, crash->thread.id};
}

void fail_kernel(std::string_view cause) {
  if (this_kernel_thread != nullptr) this_kernel_thread->cause = cause;
  std::abort();
}

// A sanitizer gives each thread such a stack by itself, and expects to find it at the thread's end.
KernelThread::KernelThread(const void* of_stream) : stream(of_stream) {
  this_kernel_thread = this;
  if (stack_t present{}; sigaltstack(nullptr, &present) != 0 || present.ss_flags != SS_DISABLE) return;
  stack_ = std::make_unique_for_overwrite<char[]>(kHandlerStackBytes);
  const stack_t stack{.ss_sp = stack_.get(), .ss_flags = 0, .ss_size = kHandlerStackBytes};
  sigaltstack(&stack, nullptr);
}

KernelThread::~KernelThread() {
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  if (stack_) sigaltstack(&none, nullptr);
  this_kernel_thread = nullptr;
}

}  // namespace gantry::device::host

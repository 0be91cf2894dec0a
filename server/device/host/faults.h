// Turns a host kernel's crash into a lost device, as a fault is on a GPU, so that the worker can say whose
// kernel it was before it ends.
//
// The thread that has crashed stops in its signal handler. It may hold a lock that the worker needs, so if
// the process still runs two seconds later, the signal ends it after all.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "server/device/device.h"

namespace gantry::device::host {

// Installs the handlers, once for a process. Without them, a kernel's crash ends the process at once, as a
// crash of any other code always does.
void catch_kernel_faults();

// Gives an error once a kernel of this process has crashed. Any thread may call these two.
Status kernel_fault();
// Gives the launch of that crash, if `stream` was running it.
std::optional<FaultedLaunch> faulted_launch_of(const void* stream);

// Crashes the kernel that this thread is running, for a reason that no signal would name.
[[noreturn]] void fail_kernel(std::string_view cause);

// Marks the thread that makes it as one that runs a stream's kernels, and gives it a stack for the handler,
// since a kernel may crash by overflowing its own.
class KernelThread {
 public:
  explicit KernelThread(const void* of_stream);
  KernelThread(const KernelThread&) = delete;
  KernelThread& operator=(const KernelThread&) = delete;
  ~KernelThread();

  const void* const stream;
  const std::thread::id id = std::this_thread::get_id();
  // The thread sets this to FaultedLaunch::index while it runs a kernel.
  std::optional<std::size_t> launch;
  std::string_view cause;  // Set by fail_kernel().

 private:
  std::unique_ptr<char[]> stack_;
};

}  // namespace gantry::device::host

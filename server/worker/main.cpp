// gantry-worker DEVICE ORDINAL HEAP_BYTES STACK_BYTES [WHY_NO_GPU]: started by gantryd, with a socket to it
// as standard input.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "common/process.h"
#include "server/device/cuda/cuda_device.h"
#include "server/device/host/faults.h"
#include "server/device/host/host_device.h"
#include "server/limits/host_memory.h"
#include "server/probe/probe.h"
#include "server/sandbox/sandbox.h"
#include "server/worker/worker.h"

namespace gantry::worker {
namespace {

void describe(const device::AddressRange& range, protocol::AddressRange& message) {
  message.set_base(range.base);
  message.set_size(range.size);
  message.set_granularity(range.granularity);
}

// Confines this process, in which host kernels run as native code. The process must have no other thread yet.
Status confine() {
  sandbox::Rules rules = sandbox::system_rules();
  std::vector<std::filesystem::path> files = limits::HostMemory::of_this_process().files();
  // Sanitizers read these two for their reports.
  files.insert(files.end(), {"/proc/self/maps", "/proc/self/exe"});
  for (const std::filesystem::path& path : files) {
    // Left open: a rule holds for an inode, and /proc makes a new one for a file that nobody has open.
    open(path.c_str(), O_PATH | O_CLOEXEC);
    rules.readable.emplace_back(path);
  }
  GANTRY_TRY(sandbox::confine(rules));
  return sandbox::restrict_system_calls();
}

Result<std::unique_ptr<device::Device>> open_device(std::string_view kind, int ordinal,
                                                    const device::KernelMemory& memory) {
  if (kind == "host") {
    GANTRY_TRY(confine());
    device::host::catch_kernel_faults();
    return device::open_host_device();
  }
  auto gpu = device::open_cuda_device(ordinal, memory);
  // The CPU takes the place of a GPU that is absent or unusable, but not of one that the settings do not fit.
  const Code code = gpu.status().code();
  if (gpu.ok() || kind == "cuda" || code == Code::kNotFound || code == Code::kInvalidArgument) return gpu;
  // The program starts afresh, since the driver may have left threads and descriptors that confinement would
  // miss.
  closefrom(STDERR_FILENO + 1);
  const auto program = beside_this_program("gantry-worker");
  execl(program.c_str(), program.c_str(), "host", "0", "0", "0", gpu.status().message().c_str(), nullptr);
  return system_error("start again for the host device");
}

[[noreturn]] void serve(std::string_view kind, int ordinal, const device::KernelMemory& memory,
                        const char* no_gpu) {
  const auto device = open_device(kind, ordinal, memory);
  SupervisorLink link{Descriptor(STDIN_FILENO)};
  protocol::FromWorker hello;
  protocol::Ready& ready = *hello.mutable_ready();
  ready.set_no_gpu(no_gpu);
  if (!device.ok()) link.die(device.status());
  const device::Info& info = (*device)->info();
  ready.mutable_device()->set_kind(info.kind);
  ready.mutable_device()->set_name(info.name);
  ready.mutable_device()->set_target(info.target);
  ready.mutable_device()->set_pdl(info.pdl);
  ready.mutable_device()->set_uuid(info.uuid);
  ready.mutable_device()->set_memory_bytes(info.memory_bytes);
  ready.mutable_device()->set_max_shared_bytes(info.limits.shared_bytes);
  ready.mutable_device()->set_cuda_version(info.cuda_version);
  ready.set_exclusive(info.exclusive);
  ready.set_gpus(info.visible);
  describe(info.device_memory, *ready.mutable_device_memory());
  describe(info.host_memory, *ready.mutable_host_memory());
  link.send(std::move(hello));

  Descriptors descriptors;
  const protocol::ToWorker first = link.receive(descriptors);
  if (descriptors.empty()) link.die(descriptors_lost("the worker"));
  const auto stats = Mapping::map(descriptors.front().get(), sizeof(metrics::WorkerStats));
  if (!stats.ok()) link.die(stats.status());
  const protocol::Assign& settings = first.assign();
  Worker(**device, link, *stats->as<metrics::WorkerStats>(), settings)
      .run(settings.pin_cpu().empty() ? std::nullopt : std::optional<int>(settings.pin_cpu(0)));
}

}  // namespace
}  // namespace gantry::worker

int main(int argc, char** argv) {
  if (const auto status = gantry::probe::answer_flags("gantry-worker", argc, argv, gantry::probe::print_gpus))
    return *status;
  if (argc != 5 && argc != 6) {
    fmt::print(stderr, "gantry-worker is started by gantryd\n");
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A service manager signals every process, and the supervisor needs this one while it drains.
  std::signal(SIGTERM, SIG_IGN);
  // The default slack would make the shortest sleeps three times as long.
  prctl(PR_SET_TIMERSLACK, 1000);
  // Streams share the GPU's hardware queues, where a short batch can wait behind a long one. More queues than
  // CUDA's 8 help that, but each makes a fault slower to report. docs/performance.md has the figures.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "12", 0);
  // A core dump of all buffers would hold up recovery from a fault.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  gantry::worker::console::install();
  gantry::worker::serve(
      argv[1], static_cast<int>(std::min<unsigned long>(std::strtoul(argv[2], nullptr, 10), INT_MAX)),
      {.heap_bytes = std::strtoull(argv[3], nullptr, 10), .stack_bytes = std::strtoull(argv[4], nullptr, 10)},
      argc == 6 ? argv[5] : "");
}

// gantry-worker DEVICE: started by gantryd, with a socket to it as standard input.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "server/device/cuda/cuda_device.h"
#include "server/device/host/host_device.h"
#include "server/worker/worker.h"

namespace gantry::worker {
namespace {

void describe(const device::AddressRange& range, protocol::AddressRange& message) {
  message.set_base(range.base);
  message.set_size(range.size);
  message.set_granularity(range.granularity);
}

Result<std::unique_ptr<device::Device>> open_device(std::string_view kind, protocol::Ready& ready) {
  if (kind == "host") return device::open_host_device();
  auto gpu = device::open_cuda_device();
  if (gpu.ok() || kind == "cuda") return gpu;
  ready.set_no_gpu(gpu.status().message());
  return device::open_host_device();
}

[[noreturn]] void serve(std::string_view kind) {
  SupervisorLink link{Descriptor(STDIN_FILENO)};
  protocol::FromWorker hello;
  protocol::Ready& ready = *hello.mutable_ready();
  const auto device = open_device(kind, ready);
  if (!device.ok()) link.die(device.status());
  const device::Info& info = (*device)->info();
  ready.mutable_device()->set_kind(info.kind);
  ready.mutable_device()->set_name(info.name);
  ready.mutable_device()->set_target(info.target);
  ready.mutable_device()->set_pdl(info.pdl);
  describe(info.device_memory, *ready.mutable_device_memory());
  describe(info.host_memory, *ready.mutable_host_memory());
  link.send(std::move(hello));

  Descriptors descriptors;
  const protocol::ToWorker first = link.receive(descriptors);
  const auto stats = Mapping::map(descriptors.at(0).get(), sizeof(metrics::WorkerStats));
  if (!stats.ok()) link.die(stats.status());
  Worker(**device, link, *stats->as<metrics::WorkerStats>(), first.assign()).run();
}

}  // namespace
}  // namespace gantry::worker

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "gantry-worker is started by gantryd\n");
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A service manager signals every process, and the supervisor needs this one while it drains.
  std::signal(SIGTERM, SIG_IGN);
  // The default slack would make the shortest sleeps three times as long.
  prctl(PR_SET_TIMERSLACK, 1000);
  // A core dump of all buffers would hold up recovery from a fault.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  gantry::worker::serve(argv[1]);
}

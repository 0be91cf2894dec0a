#include "server/supervisor/workers/gpus.h"

#include <fmt/ranges.h>

#include "common/errors.h"
#include "server/loop/log.h"

namespace gantry::supervisor {
namespace {

// An idle client counts for something, since clients that start together are all idle when they connect.
constexpr double kBusyClientWeight = 4;

}  // namespace

std::string Gpu::problem() const {
  if (stats->up.get() == 0 && !workers.why_no_worker().empty())
    return "no worker can start: " + workers.why_no_worker();
  return workers.why_no_standby().empty() ? "" : "no standby worker: " + workers.why_no_standby();
}

void Gpus::open(std::function<void(const Status&)> opened) {
  opened_ = std::move(opened);
  // Whoever asks for other GPUs than the first does not want the CPU in their place.
  const bool chosen =
      settings_.gpus.size() > 1 || (settings_.gpus.size() == 1 && settings_.gpus.front() != 0);
  add(0, settings_.device == "auto" && chosen ? "cuda" : settings_.device);
}

void Gpus::add(std::uint32_t index, const std::string& kind) {
  const std::uint32_t ordinal = settings_.gpus.empty() ? index : settings_.gpus[index];
  Gpu& gpu =
      gpus_.emplace_back(loop_, settings_, kind, index,
                         std::bind_front(start_worker, std::ref(loop_), std::cref(settings_), ordinal));
  gpu.workers.open([this, &gpu, kind](const Result<protocol::Ready>& ready) {
    if (!ready.ok()) return settle(gpu, within("cannot open device " + kind, ready.status()));
    take_ready(gpu, *ready);
    if (gpu.index() > 0) return;
    // The first device has settled what kind they all are.
    const std::size_t count = settings_.gpus.empty() ? ready->gpus() : settings_.gpus.size();
    for (std::uint32_t next = 1; next < count; ++next) add(next, gpu.device.kind());
  });
}

void Gpus::take_ready(Gpu& gpu, const protocol::Ready& ready) {
  gpu.device.MergeFrom(ready.device());
  gpu.device_memory = AddressSpace(ready.device_memory());
  gpu.host_memory = AddressSpace(ready.host_memory());
  if (!ready.no_gpu().empty()) {
    no_gpu_ = ready.no_gpu();
    log::warn("no GPU is usable, so kernels will run on the CPU, slowly: {}", no_gpu_);
  }
  compilers_.find_toolchain(compilers_.guest(), gpu.device.target(), [this, &gpu](const auto& found) {
    if (found.ok()) gpu.toolchain = *found;
    settle(gpu, within("cannot compile for " + gpu.device.target(), found.status()));
  });
}

// The work is posted, since finish() may destroy the very device whose callback has called this.
void Gpus::settle(const Gpu& gpu, const Status& status) {
  loop_.post([this, index = gpu.index(), status] {
    outcomes_[index] = status;
    if (outcomes_.size() == gpus_.size()) std::exchange(opened_, {})(finish());
  });
}

Status Gpus::finish() {
  for (const auto& [index, status] : outcomes_) {
    if (status.ok()) continue;
    if (!settings_.gpus.empty()) return within(fmt::format("--gpus {}", settings_.gpus[index]), status);
    if (index == 0) return status;
    log::warn("GPU {} is left out: {}", index, status.message());
  }
  gpus_.remove_if([&](const Gpu& gpu) { return !outcomes_[gpu.index()].ok(); });
  for (Gpu& gpu : gpus_) {
    const auto stats = metrics_.add_device(gpu.index());
    GANTRY_TRY(stats);
    gpu.stats = *stats;
    gpu.stats->memory_bytes.set(gpu.device.memory_bytes());
    log::info("device {}: {} (target {}), as GPU {}", gpu.device.kind(), gpu.device.name(),
              gpu.device.target(), gpu.index());
  }
  return {};
}

Result<Gpu*> Gpus::find(std::uint32_t index) {
  std::vector<std::uint32_t> indexes;
  for (Gpu& gpu : gpus_) {
    if (gpu.index() == index) return &gpu;
    indexes.push_back(gpu.index());
  }
  return error(Code::kNotFound, "this daemon has no GPU {}; it has {}", index, fmt::join(indexes, ", "));
}

std::vector<Gpu*> Gpus::by_load() {
  std::vector<Gpu*> sorted;
  sorted.reserve(gpus_.size());
  for (Gpu& gpu : gpus_) sorted.push_back(&gpu);
  std::ranges::sort(sorted, {}, [](const Gpu* gpu) {
    // The load is rounded down, so that a trace of past work does not outweigh the order.
    const auto busy = static_cast<std::uint64_t>(kBusyClientWeight * gpu->busy_clients);
    return std::tuple(gpu->stats->up.get() == 0, gpu->stats->clients.get() + busy, gpu->index());
  });
  return sorted;
}

}  // namespace gantry::supervisor

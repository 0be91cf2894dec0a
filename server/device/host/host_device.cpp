#include "server/device/host/host_device.h"

#include <unistd.h>

#include <algorithm>

#include "common/bytes.h"
#include "common/errors.h"
#include "server/device/host/host_module.h"
#include "server/device/host/host_stream.h"
#include "server/device/reservation.h"
#include "server/limits/host_memory.h"

namespace gantry::device {
namespace {

// These addresses are free in every process, and inside the application ranges of AddressSanitizer and
// ThreadSanitizer.
constexpr AddressRange kDeviceMemory{.base = 0x550000000000, .size = 256ULL << 30, .granularity = 2 << 20};
constexpr std::uint64_t kHostMemoryBytes = 64ULL << 30;

std::byte* at(Address address) { return reinterpret_cast<std::byte*>(address); }

class HostDevice final : public Device {
 public:
  HostDevice(Info info, std::unique_ptr<Reservation> device_memory, std::unique_ptr<Reservation> host_memory)
      : info_(std::move(info)),
        device_memory_(std::move(device_memory)),
        host_memory_(std::move(host_memory)) {}

  const Info& info() const override { return info_; }

  Result<NewSegment> create_segment(MemoryKind kind, Address address, std::uint64_t size) override {
    return memory(kind).create(address, size);
  }
  Result<std::unique_ptr<Segment>> import_segment(MemoryKind kind, Address address, std::uint64_t size,
                                                  int descriptor) override {
    return memory(kind).import(address, size, descriptor, kind != MemoryKind::kReadOnlyDevice);
  }

  Status zero(Address address, std::uint64_t size) override {
    std::fill_n(at(address), size, std::byte{});
    return {};
  }
  Status write(Address address, std::span<const std::byte> bytes) override {
    copy_span(bytes, at(address));
    return {};
  }
  Status read(Address address, std::span<std::byte> bytes) override {
    std::copy_n(at(address), bytes.size(), bytes.data());
    return {};
  }
  Result<std::vector<std::uint64_t>> digest(std::span<const Region> regions) override {
    std::vector<std::uint64_t> sums;
    for (const Region& region : regions) {
      std::uint64_t sum = 0;
      for (std::uint64_t i = 0; i < region.count; ++i) sum += digest_term(region, i);
      sums.push_back(sum);
    }
    return sums;
  }

  Result<std::unique_ptr<Module>> load(std::string_view code, const std::string& symbol) override {
    return host::HostModule::load(code, symbol);
  }
  Result<std::unique_ptr<Stream>> create_stream(Signals& signals, Priority /*priority*/) override {
    return std::make_unique<host::HostStream>(signals);
  }
  Result<std::unique_ptr<Graph>> record(std::span<const Op> ops) override {
    auto graph = std::make_unique<host::OpList>();
    for (const Op& op : ops) graph->add(op);
    return graph;
  }

 private:
  const Reservation& memory(MemoryKind kind) const {
    return kind == MemoryKind::kHost ? *host_memory_ : *device_memory_;
  }

  Info info_;
  std::unique_ptr<Reservation> device_memory_;
  std::unique_ptr<Reservation> host_memory_;
};

}  // namespace

Result<std::unique_ptr<Device>> open_host_device() {
  Info info{.kind = "host",
            .name = "CPU",
            .target = "host",
            .memory_bytes = std::min(limits::HostMemory::of_this_process().total(), kDeviceMemory.size),
            .device_memory = kDeviceMemory,
            .host_memory = {.base = kDeviceMemory.base + kDeviceMemory.size,
                            .size = kHostMemoryBytes,
                            .granularity = static_cast<std::uint64_t>(getpagesize())}};
  auto device_memory = Reservation::reserve(info.device_memory);
  GANTRY_TRY(device_memory);
  auto host_memory = Reservation::reserve(info.host_memory);
  GANTRY_TRY(host_memory);
  return std::make_unique<HostDevice>(std::move(info), std::move(device_memory).value(),
                                      std::move(host_memory).value());
}

}  // namespace gantry::device

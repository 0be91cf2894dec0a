#include "server/device/cuda/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <vector>

#include "common/clock.h"
#include "common/errors.h"

namespace gantry::device::cuda {
namespace {

// These addresses are far from where Linux puts programs, heaps and mappings, so that every worker can get
// them.
constexpr Address kDeviceBase = 0x500000000000;
constexpr Address kHostBase = 0x520000000000;
constexpr std::uint64_t kRangeBytes = std::uint64_t{1} << 40;
// Pinning holds up all launches while it lasts, so it goes in pieces, with a pause for them after each.
// Each piece also has a fixed cost, so a large segment has larger ones.
std::uint64_t pinned_piece_bytes(std::uint64_t size) { return size <= (4 << 20) ? 128 << 10 : 512 << 10; }

CUmemAllocationProp exportable(const Context& context) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context.device();
  return properties;
}

class DeviceSegment final : public Segment {
 public:
  DeviceSegment(const Context& context, Address address, std::uint64_t size)
      : context_(context), address_(address), size_(size) {}
  ~DeviceSegment() override { context_.api().cuMemUnmap(address_, size_); }

 private:
  const Context& context_;
  Address address_;
  std::uint64_t size_;
};

class HostSegment final : public Segment {
 public:
  HostSegment(std::unique_ptr<Segment> mapping, std::vector<Registration> pieces)
      : mapping_(std::move(mapping)), pieces_(std::move(pieces)) {}
  ~HostSegment() override {
    while (pieces_.size() > 1) {
      const TimePoint began = Clock::now();
      pieces_.pop_back();
      let_launches_through(began);
    }
  }

 private:
  std::unique_ptr<Segment> mapping_;
  std::vector<Registration> pieces_;
};

}  // namespace

Result<Registration> register_host_memory(const Context& context, void* address, std::size_t size) {
  const Driver& cu = context.api();
  GANTRY_TRY(cu.check(cu.cuMemHostRegister(address, size, CU_MEMHOSTREGISTER_DEVICEMAP), "pin host memory"));
  return Registration(address, {&context});
}

Result<std::unique_ptr<Memory>> Memory::reserve(const Context& context, Info& info) {
  const Driver& cu = context.api();
  const CUmemAllocationProp properties = exportable(context);
  std::size_t granularity = 0;
  GANTRY_TRY(
      cu.check(cu.cuMemGetAllocationGranularity(&granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
               "make exportable device memory"));
  info.device_memory = {kDeviceBase, kRangeBytes, granularity};
  info.host_memory = {kHostBase, kRangeBytes, static_cast<std::uint64_t>(getpagesize())};

  std::unique_ptr<Memory> memory(new Memory(context));
  GANTRY_TRY(cu.check(cu.cuMemAddressReserve(&memory->device_base_, kRangeBytes, 0, kDeviceBase, 0),
                      "reserve device addresses"));
  if (memory->device_base_ != kDeviceBase) {
    return error(Code::kInternal, "cannot reserve device addresses at {:#x}", kDeviceBase);
  }
  GANTRY_TRY(move_into(memory->host_, Reservation::reserve(info.host_memory)));
  return memory;
}

Memory::~Memory() {
  if (device_base_ != 0) context_.api().cuMemAddressFree(device_base_, kRangeBytes);
}

Result<NewSegment> Memory::create(MemoryKind kind, Address address, std::uint64_t size) const {
  if (kind == MemoryKind::kHost) {
    auto created = host_->create(address, size);
    GANTRY_TRY(created);
    auto pinned = pin(std::move(created->segment), address, size);
    GANTRY_TRY(pinned);
    return NewSegment{std::move(pinned).value(), std::move(created->descriptor)};
  }
  const Driver& cu = context_.api();
  const CUmemAllocationProp properties = exportable(context_);
  CUmemGenericAllocationHandle handle = 0;
  GANTRY_TRY(cu.check(cu.cuMemCreate(&handle, size, &properties, 0), "allocate device memory"));
  int fd = -1;
  const CUresult exported =
      cu.cuMemExportToShareableHandle(&fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  Descriptor descriptor(exported == CUDA_SUCCESS ? fd : -1);
  auto segment = map(handle, address, size, true);
  GANTRY_TRY(cu.check(exported, "export device memory"));
  GANTRY_TRY(segment);
  return NewSegment{std::move(segment).value(), std::move(descriptor)};
}

Result<std::unique_ptr<Segment>> Memory::import(MemoryKind kind, Address address, std::uint64_t size,
                                                int descriptor) const {
  if (kind == MemoryKind::kHost) {
    auto mapping = host_->import(address, size, descriptor);
    GANTRY_TRY(mapping);
    return pin(std::move(mapping).value(), address, size);
  }
  const Driver& cu = context_.api();
  CUmemGenericAllocationHandle handle = 0;
  GANTRY_TRY(
      cu.check(cu.cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(std::intptr_t{descriptor}),
                                                 CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
               "import device memory"));
  return map(handle, address, size, kind != MemoryKind::kReadOnlyDevice);
}

// Releases the handle: from here on the mapping keeps the memory alive.
Result<std::unique_ptr<Segment>> Memory::map(CUmemGenericAllocationHandle handle, Address address,
                                             std::uint64_t size, bool writable) const {
  const Driver& cu = context_.api();
  const CUresult mapped = cu.cuMemMap(address, size, 0, handle, 0);
  cu.cuMemRelease(handle);
  GANTRY_TRY(cu.check(mapped, "map device memory"));
  auto segment = std::make_unique<DeviceSegment>(context_, address, size);
  const CUmemAccessDesc access{exportable(context_).location,
                               writable ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ};
  GANTRY_TRY(cu.check(cu.cuMemSetAccess(address, size, &access, 1), "map device memory"));
  return segment;
}

Result<std::unique_ptr<Segment>> Memory::pin(std::unique_ptr<Segment> mapping, Address address,
                                             std::uint64_t size) const {
  // The driver would otherwise take the page faults while it holds everyone up.
  madvise(reinterpret_cast<void*>(address), size, MADV_POPULATE_WRITE);
  std::vector<Registration> pieces;
  const std::uint64_t piece_bytes = pinned_piece_bytes(size);
  for (std::uint64_t done = 0; done < size; done += piece_bytes) {
    const TimePoint began = Clock::now();
    auto piece = register_host_memory(context_, reinterpret_cast<void*>(address + done),
                                      std::min(size - done, piece_bytes));
    GANTRY_TRY(piece);
    pieces.push_back(std::move(piece).value());
    if (size - done > piece_bytes) let_launches_through(began);
  }
  return std::make_unique<HostSegment>(std::move(mapping), std::move(pieces));
}

}  // namespace gantry::device::cuda

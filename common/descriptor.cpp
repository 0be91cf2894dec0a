#include "common/descriptor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/errors.h"

namespace gantry {

Descriptor::~Descriptor() {
  if (valid()) close(fd_);
}

Result<Descriptor> duplicate(int fd) {
  Descriptor copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) return system_error("duplicate a descriptor");
  return copy;
}

Result<std::pair<Descriptor, Descriptor>> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return system_error("make a socket pair");
  return std::pair{Descriptor(ends[0]), Descriptor(ends[1])};
}

Result<Descriptor> sealed_memory(const char* name, std::size_t size) {
  Descriptor memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory.valid() || ftruncate(memory.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    return system_error("make shared memory");
  }
  return memory;
}

Result<Mapping> Mapping::map(int fd, std::size_t size, Access access, std::size_t offset) {
  struct stat file{};
  if (fstat(fd, &file) != 0) return system_error("map shared memory");
  if (std::cmp_less(file.st_size, offset + size)) {
    return error(Code::kInternal, "shared memory holds {} bytes where {} are needed", file.st_size,
                 offset + size);
  }
  if (size == 0) return Mapping();
  const int protection = access == Access::kReadWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  const int sharing = access == Access::kReadSealed ? MAP_PRIVATE : MAP_SHARED;
  void* address = mmap(nullptr, size, protection, sharing, fd, static_cast<off_t>(offset));
  if (address == MAP_FAILED && errno == ENOMEM) {
    return error(
        Code::kResourceExhausted,
        "cannot map {} bytes: the process is at its limit of mappings (sysctl vm.max_map_count) or of "
        "address space (ulimit -v)",
        size);
  }
  if (address == MAP_FAILED) return system_error("map shared memory");
  return Mapping({static_cast<std::byte*>(address), size});
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace gantry

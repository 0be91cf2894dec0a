// Move-only owners of file descriptors and memory mappings.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "gantry/status.h"

namespace gantry {

// Owns a file descriptor, and closes it when destroyed.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// The duplicate is closed on exec.
Result<Descriptor> duplicate(int fd);

// Makes a connected pair of Unix stream sockets.
Result<std::pair<Descriptor, Descriptor>> socket_pair();

// Makes zeroed, shareable memory whose size nobody can change, so that a peer cannot make a mapping of it
// fault.
Result<Descriptor> sealed_memory(const char* name, std::size_t size);

// Owns a mapping of a file, and unmaps it when destroyed.
class Mapping {
 public:
  // kReadSealed is for memory that is sealed against writes, of which Linux before 6.7 allows no shared
  // mapping. The other two share the file.
  enum class Access { kRead, kReadWrite, kReadSealed };

  // Maps `size` bytes from the offset on, which is a multiple of the page size, and fails if the file is
  // shorter. The descriptor may be closed afterwards.
  static Result<Mapping> map(int fd, std::size_t size, Access access = Access::kReadWrite,
                             std::size_t offset = 0);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(bytes_.data());
  }

 private:
  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<std::byte> bytes_;
};

}  // namespace gantry

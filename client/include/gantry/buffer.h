// Buffers: move-only owners, and the cheap views that batches take.
//
// A new buffer holds zeros and is 256-byte aligned. Destroying one frees it after the batches already
// submitted have run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <type_traits>

namespace gantry {

namespace detail {
struct Access;
struct BufferState;

// Saturates, so that an absurd count is refused and does not wrap to a small one.
template <typename T>
constexpr std::uint64_t bytes_in(std::size_t count) {
  constexpr std::uint64_t kMost = std::numeric_limits<std::uint64_t>::max();
  return count > kMost / sizeof(T) ? kMost : count * sizeof(T);
}
}  // namespace detail

// Bytes of a buffer. The daemon checks them against the buffer when they are used.
struct BufferView {
  std::uint64_t handle = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

class UntypedBuffer {
 public:
  UntypedBuffer();
  UntypedBuffer(UntypedBuffer&&) noexcept;
  UntypedBuffer& operator=(UntypedBuffer&&) noexcept;
  ~UntypedBuffer();

  operator BufferView() const;

 protected:
  std::byte* host_memory() const;

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::BufferState> state_;
};

template <typename T>
class Buffer : public UntypedBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  // In elements, as are the arguments of view().
  std::size_t size() const { return BufferView(*this).size / sizeof(T); }
  BufferView view(std::size_t first, std::size_t count) const {
    return {BufferView(*this).handle, detail::bytes_in<T>(first), detail::bytes_in<T>(count)};
  }
  BufferView view(std::size_t first) const { return view(first, first < size() ? size() - first : 0); }
};

// Memory that the program and the device both reach. Leave the part that a batch uses alone from submit()
// until its ticket is done. Over gRPC the library sends and fetches those bytes with the batch.
template <typename T>
class HostBuffer : public Buffer<T> {
 public:
  std::span<T> span() const { return {reinterpret_cast<T*>(this->host_memory()), this->size()}; }
};

}  // namespace gantry

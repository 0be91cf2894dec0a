// Buffers, which are move-only owners of memory, and the cheap views of them that batches take.
//
//   auto x = gpu.buffer<float>(4096).value();
//   auto io = gpu.host_buffer<float>(16).value();
//   batch.copy(x.view(100, 16), io);
//   if (gpu.submit(batch).wait().ok()) use(io.span());
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>

#include "gantry/scalar_type.h"

namespace gantry {

namespace detail {
struct Access;
struct BufferState;

// Gives the bytes of `count` elements. It saturates, so that an absurd count is refused and does not wrap to
// a small one.
template <typename T>
constexpr std::uint64_t bytes_in(std::size_t count) {
  constexpr std::uint64_t kMost = std::numeric_limits<std::uint64_t>::max();
  return count > kMost / sizeof(T) ? kMost : count * sizeof(T);
}

// Unlike std::floating_point, this also holds for a compiler's own types, such as _Float16.
template <typename T>
concept Floating = std::is_convertible_v<T, double> &&
                   !(std::is_integral_v<T> || std::is_enum_v<T> || std::is_class_v<T> || std::is_union_v<T>);

// Gives nothing for a type that is not a number, such as a struct or std::byte.
template <typename T>
constexpr std::optional<ScalarType> scalar_type_of() {
  using enum ScalarType;
  if constexpr (std::is_same_v<T, bool>) return kBool;
  if constexpr (std::is_same_v<T, float>) return kF32;
  if constexpr (std::is_same_v<T, double>) return kF64;
  if constexpr (Floating<T> && sizeof(T) == 2) return kU16;
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>)
    return sizeof(T) == 1 ? kI8 : sizeof(T) == 2 ? kI16 : sizeof(T) == 4 ? kI32 : kI64;
  if constexpr (std::is_integral_v<T>)
    return sizeof(T) == 1 ? kU8 : sizeof(T) == 2 ? kU16 : sizeof(T) == 4 ? kU32 : kU64;
  return std::nullopt;
}

// The type of a buffer's elements. A buffer of char holds bytes of any meaning, so it has none.
template <typename T>
inline constexpr std::optional<ScalarType> kElementOf =
    std::is_same_v<T, char> ? std::nullopt : scalar_type_of<T>();
}  // namespace detail

// A range of bytes in a buffer. It owns nothing, and the daemon checks it against the buffer when it is used.
struct BufferView {
  std::uint64_t handle = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  // The type of the elements, where it is known. A parameter such as "ptr<f32> x" refuses any other, except
  // that kU16 also stands for f16 and bf16. Reset it to pass the bytes as another type.
  std::optional<ScalarType> element{};
};

// Owns one buffer of a client, and is used by the thread that uses that client. A new buffer holds zeros and
// is 256-byte aligned. Destroying it frees the memory after the batches already submitted have run.
class UntypedBuffer {
 public:
  // Makes an empty owner, as a move leaves behind. A batch that uses one fails.
  UntypedBuffer();
  UntypedBuffer(UntypedBuffer&&) noexcept;
  UntypedBuffer& operator=(UntypedBuffer&&) noexcept;
  ~UntypedBuffer();

  // Gives a view of the whole buffer.
  operator BufferView() const;

 protected:
  // Gives null unless this is a host buffer.
  std::byte* host_memory() const;

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::BufferState> state_;
};

// A buffer of elements of type T. Client::buffer() makes one in the device's memory.
template <typename T>
class Buffer : public UntypedBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  // Gives the number of elements.
  std::size_t size() const { return BufferView(*this).size / sizeof(T); }
  // Gives a view of `count` elements from `first` on, or of all the rest. A range that leaves the buffer
  // fails the call or the batch that uses it.
  BufferView view(std::size_t first, std::size_t count) const {
    return {BufferView(*this).handle, detail::bytes_in<T>(first), detail::bytes_in<T>(count),
            detail::kElementOf<T>};
  }
  BufferView view(std::size_t first) const { return view(first, first < size() ? size() - first : 0); }
};

// Memory that the program and the device both reach; Client::host_buffer() makes it. Leave the part that a
// batch uses alone from submit() until its ticket is done. Over gRPC the library sends and fetches those
// bytes with the batch.
template <typename T>
class HostBuffer : public Buffer<T> {
 public:
  // Gives the program's access to the elements, which lasts as long as the buffer.
  std::span<T> span() const { return {reinterpret_cast<T*>(this->host_memory()), this->size()}; }
};

}  // namespace gantry

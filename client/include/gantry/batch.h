// A batch: an ordered list of launches, copies, fills and matmuls, built without talking to the daemon.
//
//   gantry::Batch batch;
//   batch.copy(io, x);
//   batch.launch(scale, x, 2.0f).grid(16).block(256);
//   batch.copy(x, io);
//   gantry::Status done = gpu.submit(batch).wait();
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "gantry/buffer.h"
#include "gantry/kernel.h"
#include "gantry/launch.h"
#include "gantry/matmul.h"
#include "gantry/struct.h"
#include "gantry/tensor.h"

namespace gantry {

namespace detail {
struct BatchState;
}

// The value of one parameter. The daemon converts a number to the declared type and checks its range.
class Arg {
 public:
  template <std::signed_integral T>
  Arg(T value) : Arg(Kind::kSigned, static_cast<std::uint64_t>(std::int64_t{value})) {}
  template <std::unsigned_integral T>
  Arg(T value) : Arg(std::is_same_v<T, bool> ? Kind::kBool : Kind::kUnsigned, value) {}
  template <std::floating_point T>
  Arg(T value) : Arg(Kind::kReal, std::bit_cast<std::uint64_t>(static_cast<double>(value))) {}
  Arg(std::nullptr_t) : Arg(Kind::kPointer, 0) {}
  Arg(const BufferView& view)
      : Arg(view.handle != 0 ? Kind::kPointer : Kind::kEmptyBuffer, view.offset, view.handle, view.element) {}
  Arg(const UntypedBuffer& buffer) : Arg(BufferView(buffer)) {}
  // The tensor must live until Batch::launch() has copied it.
  Arg(const Tensor& tensor) : Arg(Kind::kTensor, 0, reinterpret_cast<std::uintptr_t>(&tensor)) {}
  // The struct must live until Batch::launch() has copied it.
  Arg(const Struct& value) : Arg(Kind::kStruct, 0, reinterpret_cast<std::uintptr_t>(&value)) {}

  // Makes the argument for a bytesN parameter. The bytes must live until Batch::launch() has copied them.
  static Arg bytes(std::span<const std::byte> bytes) {
    return {Kind::kBytes, bytes.size(), reinterpret_cast<std::uintptr_t>(bytes.data())};
  }
  // Does as bytes() does, with the bytes of a value such as a struct.
  template <typename T>
    requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>)
  static Arg bytes_of(const T& value) {
    return bytes(std::as_bytes(std::span(&value, 1)));
  }

 private:
  friend class Batch;
  friend struct detail::Access;
  enum class Kind : std::uint8_t {
    kPointer,
    kSigned,
    kUnsigned,
    kReal,
    kBool,
    kBytes,
    kEmptyBuffer,
    kTensor,
    kStruct
  };

  Arg(Kind kind, std::uint64_t value, std::uint64_t source = 0, std::optional<ScalarType> element = {})
      : kind_(kind), element_(element), value_(value), source_(source) {}

  Kind kind_;
  std::optional<ScalarType> element_;
  std::uint64_t value_;
  std::uint64_t source_;
};

// Sets the details of one launch in a batch. Batch::launch() gives it, and it is valid until that batch is
// cleared or destroyed, or the kernel is destroyed. Each method gives this object, so that calls can be
// chained.
class Launch {
 public:
  // The grid counts blocks, and the block counts threads. Both default to (1, 1, 1). An empty grid makes a
  // launch that does nothing.
  Launch& grid(std::uint32_t x, std::uint32_t y = 1, std::uint32_t z = 1);
  Launch& block(std::uint32_t x, std::uint32_t y = 1, std::uint32_t z = 1);
  // Sets the dynamic shared memory of each block. It defaults to none.
  Launch& shared_bytes(std::uint32_t bytes);

  // Replaces the hint of an integer or pointer parameter: a power of two up to 256, or kNoHint.
  // A tensor x has "x" for its address, "x.shape[0]", "x.strides[0]" and so on.
  Launch& hint(std::string_view param, std::uint32_t divisor);
  // Runs the launch even if a value contradicts its hint, which can fault the device for every client.
  Launch& unchecked_hints(bool unchecked = true);

  // Sets all the attributes that LaunchAttributes describes. The three methods below set one each.
  Launch& attributes(const LaunchAttributes& attributes);
  Launch& pdl(bool enabled = true);
  Launch& cluster(std::uint32_t x, std::uint32_t y = 1, std::uint32_t z = 1);
  Launch& cooperative(bool enabled = true);

 private:
  friend class Batch;
  Launch(detail::BatchState& batch, const detail::KernelState* kernel, std::size_t position,
         std::size_t index)
      : batch_(&batch), kernel_(kernel), position_(position), index_(index) {}

  detail::BatchState* batch_;
  const detail::KernelState* kernel_;
  std::size_t position_;
  std::size_t index_;
};

// The program owns a batch, and one thread at a time uses it. It can be submitted many times, and can be
// changed or cleared as soon as Client::submit() returns. It does not keep its kernels and buffers alive.
//
// Once a batch has grown to its size, building it allocates nothing. The first mistake in building it is
// kept, and becomes the error of the ticket that submit() gives.
class Batch {
 public:
  Batch();
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  // Adds a launch. It takes one argument for each declared parameter, constants included, in order.
  template <std::convertible_to<Arg>... Args>
  Launch launch(const Kernel& kernel, const Args&... args) {
    const std::array<Arg, sizeof...(Args)> values{Arg(args)...};
    return launch(kernel, std::span<const Arg>(values));
  }
  Launch launch(const Kernel& kernel, std::span<const Arg> args);

  // Adds a copy of all of `from` to the start of `to`. The two may not overlap.
  void copy(BufferView from, BufferView to);

  // Adds an item that sets every element of the buffer.
  template <typename T>
  void fill(const Buffer<T>& buffer, const std::type_identity_t<T>& value) {
    fill_bytes(buffer, std::as_bytes(std::span(&value, 1)));
  }
  // Adds an item that repeats a pattern of 1, 2, 4 or 8 bytes over the view.
  void fill_bytes(BufferView to, std::span<const std::byte> pattern);

  // Adds an item that stores the targets' addresses at the start of `to`, 8 bytes each. An empty BufferView
  // gives a null pointer. A later launch that takes the buffer is refused once a target has been freed. The
  // address of a published buffer or a host buffer serves only the batch that stores it.
  void fill_addresses(BufferView to, std::span<const BufferView> targets);
  void fill_addresses(BufferView to, std::initializer_list<BufferView> targets) {
    fill_addresses(to, std::span(targets.begin(), targets.size()));
  }

  // Adds a matrix product; see gantry/matmul.h.
  void matmul(const Matmul& product);

  // Removes every item and any mistake, and keeps the memory for the next items.
  void clear();
  // Gives the number of items.
  std::size_t size() const;

 private:
  friend struct detail::Access;
  detail::BatchState& state();
  Launch add_launch(const Kernel& kernel, std::span<const Arg> args, std::size_t relocations);
  Launch launch_flattened(const Kernel& kernel, std::span<const Arg> args);

  std::unique_ptr<detail::BatchState> state_;
};

}  // namespace gantry

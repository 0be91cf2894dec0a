// The name of a client's kernel or buffer: a slot in that client's table, and a generation that tells it
// from the slot's other users and from the handles of other clients. 0 is no handle.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/batch_format.h"
#include "common/errors.h"

namespace gantry {

class Handle {
 public:
  static constexpr int kSlotBits = 20;
  static constexpr std::uint32_t kSlots = 1U << kSlotBits;

  constexpr Handle() = default;
  constexpr explicit Handle(std::uint64_t value) : value_(value) {}
  constexpr Handle(std::uint32_t slot, std::uint64_t generation)
      : value_((generation % kGenerations + 1) << kSlotBits | slot) {}

  constexpr std::uint64_t value() const { return value_; }
  constexpr std::uint32_t slot() const { return value_ % kSlots; }

  friend constexpr auto operator<=>(Handle, Handle) = default;

 private:
  static constexpr std::uint64_t kGenerations = (1U << (wire::kHandleBits - kSlotBits)) - 1;

  std::uint64_t value_ = 0;
};

// The last batch that may use a handle which has not been released.
inline constexpr std::uint64_t kEveryBatch = UINT64_MAX;

// A checked client's buffer has a *margin* of this many bytes on each side, which no item may write.
inline constexpr std::uint64_t kMarginBytes = 64 << 10;

// The error for a handle that the client does not hold. `what` is "kernel" or "buffer".
inline Status unknown_handle(std::string_view what, Handle handle) {
  return error(Code::kNotFound,
               "{} handle {:#x} is not this client's: it was released, or belongs to another client", what,
               handle.value());
}

inline Status read_only_buffer() {
  return invalid("a published buffer is read-only; publish it again to change it");
}

// Gives OUT_OF_RANGE unless the bytes lie inside the buffer.
inline Status check_range(std::uint64_t offset, std::uint64_t size, std::uint64_t buffer_size) {
  if (offset <= buffer_size && size <= buffer_size - offset) return {};
  return error(Code::kOutOfRange, "{} bytes at offset {} do not fit a buffer of {} bytes", size, offset,
               buffer_size);
}

}  // namespace gantry

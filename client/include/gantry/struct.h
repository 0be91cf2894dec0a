// The argument for a bytesN parameter that holds pointers: a copy of a struct's bytes, and the places in
// buffers that some of its fields point to. The daemon puts their addresses in, and refuses a buffer that is
// freed.
//
//   struct Row { int* cells; int length; };
//   batch.launch(clear, gantry::Struct(Row{.length = 2}).point(offsetof(Row, cells), cells));
#pragma once

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "gantry/buffer.h"

namespace gantry {

// A plain value, which keeps no buffer alive.
class Struct {
 public:
  struct Pointer {
    std::size_t position = 0;  // Where the field starts, in bytes.
    BufferView target{};
  };

  explicit Struct(std::span<const std::byte> bytes) : bytes_(bytes.begin(), bytes.end()) {}
  template <typename T>
    requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::ranges::view<T>)
  explicit Struct(const T& value) : Struct(std::span<const std::byte>(std::as_bytes(std::span(&value, 1)))) {}

  // Makes the 8 bytes at `position` the address of the view's start, in place of any earlier target. A field
  // that leaves the struct, or overlaps another, fails the batch that uses it.
  Struct& point(std::size_t position, BufferView target) {
    const auto place = std::ranges::lower_bound(pointers_, position, {}, &Pointer::position);
    if (place != pointers_.end() && place->position == position) {
      place->target = target;
    } else {
      pointers_.insert(place, {position, target});
    }
    return *this;
  }

  std::span<const std::byte> bytes() const { return bytes_; }
  // They are in the order of their positions.
  std::span<const Pointer> pointers() const { return pointers_; }

 private:
  std::vector<std::byte> bytes_;
  std::vector<Pointer> pointers_;
};

}  // namespace gantry

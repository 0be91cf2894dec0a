// One validated operation for a device: a launch, a copy, a fill or a matmul.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "gantry/launch.h"

namespace gantry::device {

class Module;

using Address = std::uint64_t;

// Gives the product of the extents, or UINT64_MAX if that overflows.
inline std::uint64_t volume(const Dim3& extents) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(std::uint64_t{extents.x} * extents.y, extents.z, &product) ? UINT64_MAX
                                                                                           : product;
}

inline std::string to_string(const Dim3& extents) {
  return fmt::format("({}, {}, {})", extents.x, extents.y, extents.z);
}

struct Geometry {
  Dim3 grid{};
  Dim3 block{};
  std::uint32_t shared_bytes = 0;

  friend bool operator==(const Geometry&, const Geometry&) = default;
};

// A copy or a fill of up to this size can be patched in a graph.
inline constexpr std::uint64_t kSmallTransferBytes = 512 << 10;

// A copy to host memory is *watchable* if it has at most this many bytes, and both its addresses are
// multiples of the alignment. It stores each byte once. Up to the last multiple of the alignment it stores
// whole 4-byte words, so a thread that sees a word change there has the word's final value.
inline constexpr std::uint64_t kWatchableBytes = 2 << 10;
inline constexpr std::uint64_t kWatchableAlignment = 16;
// Gives how many of the first bytes of a watchable copy of this size are stored in words.
constexpr std::uint64_t bytes_in_words(std::uint64_t size) { return size - size % kWatchableAlignment; }

// A matmul's `params` are a MatmulCall, and its `destination` is its output.
enum class OpKind : std::uint8_t { kLaunch, kCopy, kFill, kMatmul };

// An operation views its parameters, and does not own them. No operation is empty: grids and sizes are above
// zero.
struct Op {
  OpKind kind = OpKind::kLaunch;

  // These fields are a launch's.
  const Module* module = nullptr;
  Geometry geometry{};
  LaunchAttributes attributes{};
  // The passed parameters: each is the bytes of its type, at its offset in `params`. Offsets are multiples
  // of 8, which may be less than a parameter's own alignment.
  std::span<const std::uint64_t> params{};
  // They count bytes, and are the same for all launches of one module.
  std::span<const std::uint32_t> param_offsets{};

  // These fields are a copy's or a fill's.
  Address destination = 0;
  // A copy's source, which does not overlap its destination, or a fill's pattern, in the low bytes.
  std::uint64_t source = 0;
  std::uint64_t size = 0;
  // The bytes in a fill's pattern: 1, 2, 4 or 8. The width divides the destination and the size.
  std::uint32_t width = 0;

  bool is_transfer() const {
    switch (kind) {
      case OpKind::kCopy:
      case OpKind::kFill:
        return true;
      case OpKind::kLaunch:
      case OpKind::kMatmul:
        break;
    }
    return false;
  }
  // Whether a graph that holds this operation can be given another of its kind in its place. A launch can get
  // new parameters and geometry, and a small transfer new places, size and pattern.
  bool is_patchable() const {
    switch (kind) {
      case OpKind::kLaunch:
        return true;
      case OpKind::kCopy:
      case OpKind::kFill:
        return size <= kSmallTransferBytes;
      case OpKind::kMatmul:
        break;
    }
    return false;
  }
};

}  // namespace gantry::device

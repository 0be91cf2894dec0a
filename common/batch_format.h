// How a batch's items lie in a ring. Any change needs a new kRingVersion.
//
// Items follow each other with no gaps, and each is a multiple of 8 bytes. A launch is a LaunchItem, its
// Arguments, and then its *data*: the contents of its bytesN arguments, each padded to 8 bytes.
//
// A launch's last Arguments may be *relocations*, which belong to no parameter. Each names 8 bytes inside one
// bytesN argument. Those hold an offset, and the kernel is passed that offset plus a buffer's address.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gantry/launch.h"

namespace gantry::wire {

inline constexpr std::size_t kMaxBatchBytes = 2 << 20;
// Handles fit in this many bits.
inline constexpr int kHandleBits = 48;

enum class ItemKind : std::uint8_t { kLaunch = 1, kCopy, kFill, kMatmul, kAddresses };

enum LaunchFlag : std::uint8_t { kPdl = 1, kCooperative = 2, kUncheckedHints = 4, kAllLaunchFlags = 7 };

struct LaunchItem {
  ItemKind kind = ItemKind::kLaunch;
  std::uint8_t flags = 0;
  std::uint16_t arg_count = 0;
  std::uint32_t data_bytes = 0;
  std::uint64_t kernel = 0;
  Dim3 grid{};
  Dim3 block{};
  Dim3 cluster{};
  std::uint32_t shared_bytes = 0;
};

enum class ArgKind : std::uint8_t { kPointer, kSigned, kUnsigned, kReal, kBool, kBytes, kRelocation };

struct Argument {
  // A pointer's offset, a number's bits (a double's, if real), the size of the bytes, or a relocation's
  // position in the launch's data.
  std::uint64_t value;
  ArgKind kind : 8;
  // This is 0, or 1 plus the log2 of a hint that the client gives in place of the inferred one.
  std::uint64_t hint : 8;
  // The handle of a pointer's or a relocation's buffer, or 0 for a null pointer.
  std::uint64_t buffer : kHandleBits;

  bool names_buffer() const { return kind == ArgKind::kPointer || kind == ArgKind::kRelocation; }
};

// An address, as a buffer's handle and an offset in bytes.
struct Place {
  std::uint64_t buffer = 0;
  std::uint64_t offset = 0;
};

struct CopyItem {
  ItemKind kind = ItemKind::kCopy;
  std::uint8_t unused[7]{};
  Place from{};
  Place to{};
  std::uint64_t size = 0;
};

struct FillItem {
  ItemKind kind = ItemKind::kFill;
  std::uint8_t width = 0;
  std::uint8_t unused[6]{};
  Place to{};
  std::uint64_t size = 0;
  std::uint64_t pattern = 0;
};

// Stores the addresses of the `count` Places that follow it, 8 bytes each. Buffer 0 gives a null pointer.
struct AddressesItem {
  ItemKind kind = ItemKind::kAddresses;
  std::uint8_t unused[3]{};
  std::uint32_t count = 0;
  Place to{};
};

enum MatrixFlag : std::uint64_t {
  kTransposed = 1,
  kHasRowStride = 2,
  kHasBatchStride = 4,
  kAllMatrixFlags = 7
};

struct MatrixView {
  Place place{};
  std::uint64_t size = 0;
  std::uint64_t flags = 0;
  std::uint64_t row_stride = 0;
  std::uint64_t batch_stride = 0;
};

struct MatmulItem {
  ItemKind kind = ItemKind::kMatmul;
  std::uint8_t type = 0;        // f32, f16 or bf16.
  std::uint8_t activation = 0;  // None, ReLU or GELU.
  std::uint8_t has_bias = 0;
  std::uint32_t count = 0;
  std::uint32_t m = 0;
  std::uint32_t n = 0;
  std::uint32_t k = 0;
  std::uint32_t unused = 0;
  float alpha = 0;
  float beta = 0;
  MatrixView a{};
  MatrixView b{};
  MatrixView out{};
  Place bias{};
  std::uint64_t bias_size = 0;
};

static_assert(sizeof(LaunchItem) == 56 && sizeof(Argument) == 16 && sizeof(CopyItem) == 48 &&
              sizeof(FillItem) == 40 && sizeof(AddressesItem) == 24 && sizeof(MatmulItem) == 200);

// Rounds up to a multiple of 8.
constexpr std::uint64_t padded(std::uint64_t bytes) { return (bytes + 7) & ~std::uint64_t{7}; }

}  // namespace gantry::wire

// The batch sizes that the network runs at. A *rung* is a batch size with the tile that suits it, and the
// *ladder* is all of them. A batch of positions is padded to the next rung.
//
// Each rung is one fixed sequence of launches, so the daemon replays it as a graph. The rungs' token counts
// have different hints and their GEMMs different tiles, so each kernel alternates between several variants.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/shape.h"

namespace gantry::example {

// The share of a GEMM's output that a block makes; see kernels/linear.cu.
struct Tile {
  int rows;
  int columns;
  int warp_rows;
  // The most slices of the operands that are on their way at once.
  int stages;

  // The dynamic shared memory of a block that holds this many slices.
  constexpr std::uint32_t shared_bytes(int slices) const {
    return sizeof(std::uint16_t) * slices * (rows + columns) * kSlicePitch;
  }

  friend bool operator==(const Tile&, const Tile&) = default;
};

struct Rung {
  std::size_t positions;
  Tile tile;

  int tokens() const { return static_cast<int>(positions) * kTokens; }

  // The same rung with as many stages as fit in DeviceInfo::max_shared_bytes. A limit of 0 is unknown, and
  // changes nothing. One stage of any tile fits in the 48 KiB that every GPU has.
  constexpr Rung fitted_to(std::uint32_t max_shared_bytes) const {
    Rung fitted = *this;
    while (max_shared_bytes != 0 && fitted.tile.stages > 1 &&
           tile.shared_bytes(fitted.tile.stages) > max_shared_bytes)
      --fitted.tile.stages;
    return fitted;
  }
};

// `gantry-example --tune alone` prints these lines, which are the tuner's choices on an H200. The last three
// tiles take up to 144 KiB of shared memory, which many GPUs lack, so a program runs Rung::fitted_to() its
// device.
inline constexpr std::array<Rung, 6> kLadder{{
    {1, {16, 32, 16, 8}},
    {4, {16, 32, 16, 8}},
    {16, {16, 32, 16, 8}},
    {64, {32, 64, 16, 8}},
    {256, {128, 128, 64, 4}},
    {1024, {128, 128, 64, 4}},
}};

// The rungs that batches of up to `positions` need, or all of them.
constexpr std::span<const Rung> ladder_for(std::size_t positions) {
  std::size_t count = 1;
  while (count < kLadder.size() && kLadder[count - 1].positions < positions) ++count;
  return std::span(kLadder).first(count);
}

// A rung of any size, with the tile of the ladder's next rung, for a device with this limit.
constexpr Rung rung_of(std::size_t positions, std::uint32_t max_shared_bytes) {
  return Rung{positions, ladder_for(positions).back().tile}.fitted_to(max_shared_bytes);
}

// The sizes of the network as a model, which lie close together so that little of a pass is padding. Passes
// run side by side, so from size 2 on each tile is the one of twelve that had, on an H100, the least sum of a
// pass's time alone and twice its time among others. `gantry models` shows both times.
inline constexpr std::array<Rung, 14> kPooledLadder{{
    {1, {16, 32, 16, 8}},
    {2, {16, 32, 16, 4}},
    {4, {16, 32, 16, 4}},
    {8, {32, 64, 16, 4}},
    {12, {32, 64, 16, 4}},
    {16, {32, 64, 16, 4}},
    {24, {32, 64, 16, 4}},
    {32, {32, 128, 16, 3}},
    {48, {64, 64, 32, 3}},
    {64, {64, 64, 32, 3}},
    {96, {128, 128, 32, 3}},
    {128, {128, 128, 32, 3}},
    {192, {128, 128, 32, 3}},
    {256, {128, 128, 32, 3}},
}};

// Does as rung_of() does, with the tiles of kPooledLadder.
constexpr Rung pooled_rung_of(std::size_t positions, std::uint32_t max_shared_bytes) {
  std::size_t next = 0;
  while (next + 1 < kPooledLadder.size() && kPooledLadder[next].positions < positions) ++next;
  return Rung{positions, kPooledLadder[next].tile}.fitted_to(max_shared_bytes);
}

}  // namespace gantry::example

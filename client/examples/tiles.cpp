#include "tiles.h"

#include <algorithm>
#include <random>

#include "errors.h"

namespace gantry::example {
namespace {

constexpr std::size_t kSideBySide = 4;

// A block has at most four warps above each other. Tall tiles and tall warps are worth trying only if the
// tile is wide too.
bool is_promising(int rows, int columns, int warp_rows) {
  return warp_rows <= rows && rows <= 4 * warp_rows && (columns > 32 || (warp_rows < 64 && rows < 128));
}

Batch candidate_batch(const Network& network, const Rung& rung, PassUse use) {
  Batch batch;
  if (use == PassUse::kAlone) {
    add_forward_pass(batch, network.kernels(), network.memory(), rung);
    return batch;
  }
  // This takes twice the sum that PassUse::kPooled describes.
  for (const std::size_t positions : {rung.positions, rung.positions, kSideBySide * rung.positions})
    add_launches(batch, network.kernels(), network.memory(), {positions, rung.tile});
  return batch;
}

}  // namespace

std::vector<Tile> candidate_tiles(const DeviceInfo& device) {
  if (device.kind == "host") return {kLadder[0].tile, kLadder[3].tile};
  std::vector<Tile> tiles;
  for (const int rows : {16, 32, 64, 128}) {
    for (const int columns : {32, 64, 128}) {
      for (const int warp_rows : {16, 32, 64}) {
        if (!is_promising(rows, columns, warp_rows)) continue;
        for (const int stages : {2, 4, rows <= 32 ? 8 : 3}) {
          const Tile tile{rows, columns, warp_rows, stages};
          if (tile.shared_bytes(stages) <= device.max_shared_bytes) tiles.push_back(tile);
        }
      }
    }
  }
  return tiles;
}

Result<TunedRung> tune_rung(Client& gpu, const Weights& weights, const Rung& rung,
                            std::span<const Tile> tiles, PassUse use, TuneOptions options) {
  const std::size_t room = (use == PassUse::kAlone ? 1 : kSideBySide) * rung.positions;
  const auto network = Network::load(gpu, weights, std::array{Rung{room, rung.tile}});
  EXAMPLE_TRY(network);
  std::mt19937_64 random;
  std::ranges::generate(network->positions(), [&] { return random_position(random); });
  EXAMPLE_TRY(gpu.write(network->memory().positions, network->positions()));

  TunedRung tuned{.rungs = {rung.fitted_to(gpu.device().max_shared_bytes)}, .tuning = {}};
  for (const Tile& tile : tiles) {
    if (tile != tuned.rungs.front().tile) tuned.rungs.push_back({rung.positions, tile});
  }
  std::vector<Batch> candidates;
  candidates.reserve(tuned.rungs.size());
  for (const Rung& each : tuned.rungs) candidates.push_back(candidate_batch(*network, each, use));
  options.outputs = {network->memory().evaluations};
  options.tolerance = 0.01;  // The evaluations are floats, but come of sums of halves.
  EXAMPLE_TRY(assign(tuned.tuning, tune(gpu, candidates, options)));
  return tuned;
}

std::string as_source(const Rung& rung) {
  const auto& [rows, columns, warp_rows, stages] = rung.tile;
  return fmt::format("{{{}, {{{}, {}, {}, {}}}}}", rung.positions, rows, columns, warp_rows, stages);
}

}  // namespace gantry::example

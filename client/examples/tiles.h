// Finds the tiles of ladder.h with Gantry's tuner. A candidate is a whole forward pass with one tile.
//
//   TunedRung tuned = tune_rung(gpu, weights, kLadder[2], candidate_tiles(gpu.device())).value();
//   fmt::print("{}\n", as_source(tuned.best()));
//
// The functions run on the thread that uses their client.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "network.h"

namespace gantry::example {

// Gives the tiles that kernels/linear.cu can take and that fit the device: 63 on an H100. The host device
// takes long to compile each, so it gets two.
std::vector<Tile> candidate_tiles(const DeviceInfo& device);

// How the passes of a rung will run.
enum class PassUse {
  kAlone,
  // They also run side by side, as those of a model do. One pass of four times the size stands in for four
  // such passes, and the tile is chosen for a pass's time alone plus twice its time among the four.
  kPooled,
};

struct TunedRung {
  // The candidates. The first is the rung that was given, as fitted to the device.
  std::vector<Rung> rungs;
  Tuning tuning;

  const Rung& best() const { return rungs[tuning.best]; }
};

// Tries the rung's own tile and the others on random positions.
Result<TunedRung> tune_rung(Client& gpu, const Weights& weights, const Rung& rung,
                            std::span<const Tile> tiles, PassUse use = PassUse::kAlone,
                            TuneOptions options = {});

// Gives the rung as ladder.h writes it.
std::string as_source(const Rung& rung);

}  // namespace gantry::example

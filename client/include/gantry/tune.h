// Finds the fastest of several batches that do the same work. See docs/tuning.md.
//
//   std::vector<gantry::Batch> candidates;
//   for (const int tile : tiles) candidates.emplace_back().launch(scale, x, tile).grid(n / tile).block(tile);
//   gantry::Tuning tuning = gantry::tune(gpu, candidates).value();
//   gantry::Status done = gpu.submit(candidates[tuning.best]).wait();
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gantry/client.h"

namespace gantry {

// How far tuning has come. The stages follow each other in this order.
struct TuneProgress {
  enum class Stage { kCompiling, kChecking, kTiming, kFinals };

  Stage stage = Stage::kCompiling;
  // How many of the stage's steps are done, and how many it has.
  std::size_t done = 0;
  std::size_t total = 0;
};

// Gives "compiling", "checking", "timing" or "finals".
std::string_view to_string(TuneProgress::Stage stage);

struct TuneOptions {
  // A floating-point element may differ from the first candidate's by this times 1 plus its magnitude. The
  // default is 1e-6 for f64, 0.001 for f32, 0.01 for f16 and 0.04 for bf16. Other elements must be equal.
  std::optional<double> tolerance{};
  // The bytes that are compared. The default is all of every buffer, which is wrong for candidates that use
  // scratch memory in different ways.
  std::vector<BufferView> outputs{};
  // The folder that keeps results. Defaults to $GANTRY_TUNING_DIR, then to gantry-tuning in $XDG_CACHE_HOME
  // or in ~/.cache.
  std::string store_dir{};
  // Measures even if the folder has a result, and replaces that result.
  bool remeasure = false;
  // A candidate whose batch runs longer than this is dropped. A shorter limit of the client holds too.
  std::chrono::milliseconds time_limit{10'000};
  // How long to go on retaking timings that other clients disturb, before settling for such timings.
  std::chrono::milliseconds patience{3'000};
  // tune() calls this on the caller's thread, and ends with CANCELLED if it gives false. It must not use the
  // client.
  std::function<bool(const TuneProgress&)> progress{};
};

// What became of one candidate.
struct TunedCandidate {
  // An error says why the candidate was dropped.
  Status status{};
  // The median time of its batch, from submit to done. It is 0 for a candidate that was dropped.
  std::chrono::nanoseconds time{};
  // Whether it was among the fastest few, which were timed again in turn.
  bool finalist = false;
};

struct Tuning {
  // The index of the fastest candidate.
  std::size_t best = 0;
  // One for each candidate, in the order in which they were given.
  std::vector<TunedCandidate> candidates{};
  // The result is that of an earlier run, so nothing was compiled or measured.
  bool from_store = false;
  // Other clients never left the device alone for long enough, so the result is an estimate, and is not kept.
  bool disturbed = false;
  // Whole sentences about anything that weakens the result, for a person to read.
  std::vector<std::string> warnings{};
};

// Compiles the candidates in parallel, drops those that fail or whose outputs differ from the first's, and
// times the rest. It fails if no candidate runs. The thread that uses the client calls it.
//
// The candidates are batches of the client's kernels and buffers. They run in a domain of their own, on
// copies of what the buffers hold once the batches so far are done, so the client's buffers do not change.
Result<Tuning> tune(Client& client, std::span<const Batch> candidates, const TuneOptions& options = {});

}  // namespace gantry

// Tells that a pass has ended by the arrival of its outputs.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace gantry::worker {

// On a GPU, a stream's signal comes more than a microsecond after the last kernel's writes. So the places of
// a pass's outputs are filled with a *mark* before it runs, and the pass has ended once no mark is left. That
// holds only if watchable copies (server/device/op.h) write the outputs, since a model's own kernel could
// write one twice. An output that equals the mark is never seen to arrive, and the signal ends that pass.
//
// A Station owns it, and only the dispatch thread uses it.
class OutputWatch {
 public:
  static constexpr std::byte kMark{0xf5};

  // Marks the destination of a copy that has yet to be launched, and watches it too.
  void add(std::span<std::byte> output);
  void clear() { outputs_.clear(); }
  // Whether there are outputs to watch, and all have arrived. The caller may then read them and mark them
  // again.
  bool all_have_arrived() const;

 private:
  std::vector<std::span<std::byte>> outputs_;
};

}  // namespace gantry::worker

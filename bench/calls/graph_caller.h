// The baseline for a model's caller: a process that has the network to itself, as hand-built graphs with PDL.
// The thread that uses its Direct uses it.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <utility>

#include "bench/calls/questions.h"
#include "bench/direct/direct.h"
#include "bench/direct/pass_way.h"

namespace gantry::bench {

// The numbers of rows that a call can have.
inline constexpr std::array<std::size_t, 2> kCallRows{1, 8};

class GraphCaller {
 public:
  // Builds the graphs of kCallerWays for each of the sizes, which rise. `direct` outlives the caller.
  static Result<std::shared_ptr<GraphCaller>> open(Direct& direct, std::span<const std::size_t> sizes);

  // Answers the questions that were dealt, whose number is one of the sizes. A wait that does not sleep gives
  // DEADLINE_EXCEEDED after two seconds.
  Status call(Questions& questions, const PassWay& way);

  explicit GraphCaller(Direct& direct) : direct_(direct) {}

 private:
  Direct& direct_;
  example::Memory memory_;
  std::map<std::pair<Copies, std::size_t>, std::unique_ptr<Program>> graphs_;
};

}  // namespace gantry::bench

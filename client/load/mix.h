// The steps of a job that a load test draws from.
#pragma once

#include <string>
#include <vector>

#include "client/job/job.h"
#include "gantry/status.h"

namespace gantry::load {

struct MixEntry {
  std::size_t step = 0;  // In the job.
  std::string name{};
  double weight = 0;  // Above zero.
};

using Mix = std::vector<MixEntry>;

// Fails if it would hold no batch.
Result<Mix> mix_of(const job::Job& job);

}  // namespace gantry::load

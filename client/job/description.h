// A model's description as plain data, and its parser. See docs/model-files.md.
//
// A description defines kernels and buffers as a job does, and has a model in place of steps.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "client/job/job.h"
#include "gantry/model.h"

namespace gantry::job {

// An input or an output. The job has a buffer of the same name for it.
struct PortDefinition {
  ModelTensor tensor{};
  // One row, or nothing.
  std::vector<Literal> sample{};
};

struct Description {
  Job job{};
  // These two are in the order of the file.
  std::vector<PortDefinition> inputs{};
  std::vector<PortDefinition> outputs{};
  std::map<std::uint32_t, std::vector<Item>> sizes{};
  std::optional<double> tolerance{};
};

// Whether the JSON is meant to describe a model, and not a bundle.
bool is_description(const Json& json);

// It touches no file and no daemon, and is safe on any tree. An error starts with a path such as
// model.inputs.x.
Result<Description> parse_description(Json json);

}  // namespace gantry::job

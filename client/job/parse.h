// The parts of the job's parser that descriptions and tuning share. They are pure functions.
#pragma once

#include "client/job/job.h"
#include "client/job/node.h"

namespace gantry::job {

// Gives a job with the `kernels` and `buffers` of this object, and no steps.
Job read_definitions(const Node& root);
// Reads a list of items, which may name the job's kernels and buffers.
std::vector<Item> read_items(const Node& node, const Job& job);
// Reads a step that has no candidates, and leaves out its part in a load test.
Step read_lone_step(const Node& node, const Job& job);
// Does as parse_job() does, with the text's tree.
Result<Job> read_job(Json json);

}  // namespace gantry::job

// The text of a job file to a Job. It touches no file and no daemon, and is safe on any bytes.
#pragma once

#include <string_view>

#include "client/job/job.h"
#include "gantry/status.h"

namespace gantry::job {

// An error starts with its place: a line and column, or a path such as steps[3].grid.
Result<Job> parse_job(std::string_view text);

}  // namespace gantry::job

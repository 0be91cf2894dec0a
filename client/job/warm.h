// What running a job would do with its kernels, for warming the cache. It creates no buffers.
#pragma once

#include "client/job/job.h"
#include "client/src/warm_list.h"

namespace gantry::job {

detail::WarmList warm_list(const Job& job);

}  // namespace gantry::job

// What a job says about its client and about how its batches are submitted, as the library's options. These
// are plain values and functions, which any thread may use.
#pragma once

#include <chrono>
#include <optional>

#include "client/job/job.h"
#include "gantry/client.h"

namespace gantry::job {

// Gives `daemon` with the job's `on_miss` and `high_priority`. It leaves checking to the caller, since a
// command that measures time does without it.
ConnectOptions connect_options(const Job& job, ConnectOptions daemon);

// A step's Sending, with its values checked.
class Submission {
 public:
  static Result<Submission> of(const Sending& sending);

  // Gives the options of a batch that is submitted now.
  SubmitOptions options(bool report) const;

 private:
  bool safe_to_retry_ = false;
  std::optional<std::chrono::microseconds> start_within_;
};

}  // namespace gantry::job

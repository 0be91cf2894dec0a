#include "client/job/sending.h"

#include "client/job/arguments.h"
#include "common/clock.h"
#include "common/errors.h"

namespace gantry::job {

ConnectOptions connect_options(const Job& job, ConnectOptions daemon) {
  daemon.on_miss = job.on_miss;
  daemon.high_priority = job.high_priority;
  return daemon;
}

Result<Submission> Submission::of(const Sending& sending) {
  Submission submission;
  submission.safe_to_retry_ = sending.safe_to_retry;
  if (sending.start_within_us) {
    const auto time = to_u32("start_within_us", *sending.start_within_us);
    GANTRY_TRY(time);
    submission.start_within_.emplace(*time);
  }
  return submission;
}

SubmitOptions Submission::options(bool report) const {
  return {.report = report,
          .safe_to_retry = safe_to_retry_,
          .deadline = start_within_ ? Clock::now() + *start_within_ : TimePoint::max()};
}

}  // namespace gantry::job

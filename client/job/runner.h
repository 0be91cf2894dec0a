// The two things that are done with a job's steps: running them, and warming the cache for them.
#pragma once

#include <string>

#include "client/job/job.h"
#include "client/job/output.h"
#include "client/job/resources.h"
#include "client/src/warm_list.h"
#include "gantry/client.h"

namespace gantry::job {

// How many times a step with this `repeat` runs. It is at least 1.
Result<std::uint64_t> repeat_of(const std::optional<Literal>& given);

// Runs a job's steps on one client, each to its end. `gantry run` or a load test's client process owns a
// runner, and the client's thread uses it. The job and the client must outlive it.
class Runner {
 public:
  Runner(const Job& job, Client& client) : client_(client), resources_(job, client) {}

  // Runs a step, and gives its line of JSON. Later steps can still run after an error.
  Result<std::string> run(const Step& step);
  // Gives the remarks of the latest step, whether or not it failed. Only a checked client has any.
  const Remarks& remarks() const { return remarks_; }
  Resources& resources() { return resources_; }

 private:
  Result<std::string> perform(const LaunchItem& step);
  Result<std::string> perform(const SpecializeStep& step);
  Result<std::string> perform(const BatchStep& step);
  Result<std::string> perform(const ReadStep& step);
  Result<std::string> perform(const EvictStep& step);
  Result<std::string> perform(const ReloadStep& step);
  Result<std::string> perform(const CallStep& step);

  // Waits, and keeps the batch's remarks.
  Status await(Ticket& ticket);
  // Waits, and gives the report of each launch, with commas between.
  Result<std::string> finish(Ticket ticket, const std::vector<std::string>& kernels);

  Client& client_;
  Resources resources_;
  Remarks remarks_;
};

// Gives what running the job would do with its kernels, for warming the cache. It creates no buffers.
detail::WarmList warm_list(const Job& job);

}  // namespace gantry::job

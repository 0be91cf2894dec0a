// The *mix*: the steps of a job that a load test draws from.
#pragma once

#include <string>
#include <vector>

#include "client/job/call.h"
#include "client/job/job.h"
#include "client/job/runner.h"
#include "client/job/sending.h"
#include "gantry/status.h"

namespace gantry::load {

struct MixEntry {
  std::size_t step = 0;  // The index of the step in the job.
  std::string name{};
  double weight = 0;  // Above zero.
};

using Mix = std::vector<MixEntry>;

// Gives the job's mix, or fails if that would hold no batch and no call.
Result<Mix> mix_of(const job::Job& job);

// A job set up on one client, with a ready batch or call for each entry of the mix. A client process owns it,
// and uses it from one thread. The job and the client must outlive it.
class LiveMix {
 public:
  struct Entry {
    Batch batch{};
    job::Submission submission{};
    // If this is set, the step evicts that kernel and has no batch.
    const Kernel* evicts = nullptr;
    // If this is set, the step calls a model and has no batch.
    std::optional<job::LiveCall> call{};
  };

  LiveMix(const job::Job& job, Client& client) : job_(job), client_(client), runner_(job, client) {}

  // Goes through the job's steps in order. It runs those outside the mix, and if `warm` each batch and call
  // in it once.
  Status set_up(const Mix& mix, bool warm);
  const Entry& operator[](std::size_t index) const { return entries_[index]; }
  // Sends the batch or the call of an entry that does not evict. The mix must outlive the ticket.
  Ticket submit(std::size_t index, bool report);

 private:
  Status add(const job::MixedStep& step, bool warm);

  const job::Job& job_;
  Client& client_;
  job::Runner runner_;
  std::vector<Entry> entries_;
};

}  // namespace gantry::load

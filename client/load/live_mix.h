// A job set up on one client, with a ready batch for each entry of the mix. The job and the client must
// outlive it, and it follows the client's threading rule.
#pragma once

#include <vector>

#include "client/job/runner.h"
#include "client/load/mix.h"

namespace gantry::load {

class LiveMix {
 public:
  struct Entry {
    Batch batch{};
    // In place of the batch.
    const Kernel* evicts = nullptr;
  };

  LiveMix(const job::Job& job, Client& client) : job_(job), client_(client), runner_(job, client) {}

  // Goes through the job's steps in order. It runs those outside the mix, and if `warm` each batch in it
  // once.
  Status set_up(const Mix& mix, bool warm);
  const Entry& operator[](std::size_t index) const { return entries_[index]; }

 private:
  Status add(const job::Step& step, bool warm);

  const job::Job& job_;
  Client& client_;
  job::Runner runner_;
  std::vector<Entry> entries_;
};

}  // namespace gantry::load

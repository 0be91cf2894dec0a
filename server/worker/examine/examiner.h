// Decides which of one client's batches are examined, and sets each examination up.
#pragma once

#include "server/protocol/worker.pb.h"
#include "server/worker/examine/examination.h"
#include "server/worker/plan/executable.h"

namespace gantry::worker {

// A Lane owns it, and only the dispatch thread uses it.
class Examiner {
 public:
  struct Options {
    bool check = false;
    bool allow_nan = false;
    // Until then, the items of a client that is not checked run one at a time too.
    std::optional<TimePoint> step_until{};
  };

  Examiner(device::Device& device, const Options& options);

  bool checks() const { return guard_ != nullptr; }
  // Whether a batch that comes now is examined even if it does not ask for a profile.
  bool takes_all(TimePoint now) const { return checks() || (step_until_ && now < *step_until_); }

  // Learns of a buffer, or of its new label. It ignores one without margins.
  void note(const protocol::Buffer& buffer);
  void forget(Handle buffer) { buffers_.erase(buffer); }

  // Gives the examination of the ready batch with that number. A checked client's printed text is kept from
  // now on, until console::take_printed().
  std::shared_ptr<Examination> begin(const Executable& executable, Scope& scope, std::uint64_t number,
                                     Examination::Options options) const;

 private:
  std::shared_ptr<BufferGuard> guard_;
  std::optional<TimePoint> step_until_;
  std::map<Handle, GuardedBuffer> buffers_;
};

}  // namespace gantry::worker

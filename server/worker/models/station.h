// A place where one pass of a model runs at a time.
#pragma once

#include <optional>

#include "common/ring_producer.h"
#include "server/worker/models/blueprint.h"
#include "server/worker/models/staging.h"
#include "server/worker/run/dispatcher.h"

namespace gantry::worker {

// A station has scratch memory, staging memory and a stream of its own, so that passes which run at once
// share nothing that they write. It is a client of its own worker: it submits each pass as a batch to a Lane,
// which plans, replays, traces and counts it as any other. A LoadedModel owns it, and only the dispatch
// thread uses it.
class Station {
 public:
  struct Memory {
    std::unique_ptr<device::Segment> scratch;
    std::unique_ptr<device::Segment> staging;
  };

  // What takes time to make.
  struct Parts {
    Memory memory;
    Staging staging;
    wire::RingProducer producer;
    Endpoint endpoint;
  };

  // Call this on the memory thread.
  static Result<Parts> make_parts(device::Device& device, const Blueprint& blueprint,
                                  const protocol::StationMemory& addresses);

  // Gives the dispatcher a lane with this number, whose scope has the kernels and the model's buffers. The
  // blueprint must outlive the station.
  Station(const Shared& shared, Dispatcher& dispatcher, const Blueprint& blueprint,
          const protocol::StationMemory& addresses, Parts parts, std::uint64_t number,
          std::vector<LaunchSite> kernels);
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;

  Staging& staging() { return staging_; }
  Lane& lane() const { return *lane_; }

  // Submits the batch of the size with that index, and has the lane start it at once if it can. `flags` is 0
  // or kPrepare. False if the ring has no room, which it always has while the station is not busy.
  bool submit(std::size_t size, Access access, std::uint32_t flags = 0);
  // Whether anything that has been submitted may still use the staging memory. The lane can stay busy for a
  // moment longer. The producer has the count of batches in another mapping, through which ThreadSanitizer
  // would not see the order between the stream's writes and the reads of the answers.
  bool busy() const { return lane_->ring().done() < producer_.submitted() && !watch_.all_have_arrived(); }
  // Once the station is not busy, gives the first error of what has been submitted since this was last
  // called.
  Status outcome();

  // Takes the lane from the dispatcher, and gives what takes a stall to destroy. The lane must
  // have no batch in flight.
  std::pair<Memory, Endpoint> close();

 private:
  Dispatcher& dispatcher_;
  const Blueprint& blueprint_;
  Memory memory_;
  Staging staging_;
  OutputWatch watch_;
  wire::RingProducer producer_;
  Lane* lane_ = nullptr;
};

}  // namespace gantry::worker

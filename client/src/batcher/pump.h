// What a batcher's thread works with.
#pragma once

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "client/src/batcher/runner.h"
#include "common/check.h"
#include "common/clock.h"
#include "common/descriptor.h"
#include "gantry/batcher.h"

namespace gantry::detail {

// Requests on their way to a batcher's thread. The batcher's queue owns the inbox. Any thread pushes, with no
// lock, and only the batcher's thread reads.
class BatchInbox {
 public:
  // Takes an eventfd that does not block.
  explicit BatchInbox(Descriptor bell) : bell_(std::move(bell)) {}

  // Gives false, and leaves the request to the caller, once the inbox is closed.
  bool push(BatchRequest& request) {
    request.next = newest_.load(std::memory_order_relaxed);
    do {
      if (request.next == closed()) return false;
    } while (!newest_.compare_exchange_weak(request.next, &request));
    if (asleep_.load() && asleep_.exchange(false)) wake();
    return true;
  }

  // Ends the present or the next sleep. Any thread may call it.
  void wake() const { eventfd_write(bell_.get(), 1); }

  // Makes the calling thread the reader, which alone may call the methods below.
  void become_reader() { reader_ = OwningThread(); }

  // Appends the requests to `queue`, oldest first.
  void take(std::deque<BatchRequest*>& queue) {
    GANTRY_CHECK(reader_.is_current());
    if (newest_.load(std::memory_order_relaxed) != nullptr) append(newest_.exchange(nullptr), queue);
  }
  // Takes the last requests, and makes every later push() fail.
  void close(std::deque<BatchRequest*>& queue) {
    GANTRY_CHECK(reader_.is_current());
    append(newest_.exchange(closed()), queue);
  }

  // Sleeps until a push, a wake(), the deadline, or until the descriptor `other` is readable.
  void sleep(int other, TimePoint deadline) {
    GANTRY_CHECK(reader_.is_current());
    std::array<pollfd, 2> wanted{{{bell_.get(), POLLIN, 0}, {other, POLLIN, 0}}};
    asleep_.store(true);
    if (newest_.load() == nullptr) poll_until(wanted, deadline);
    asleep_.store(false);
    eventfd_t rings = 0;
    if (wanted[0].revents != 0) eventfd_read(bell_.get(), &rings);
  }

 private:
  // An address that no request has.
  BatchRequest* closed() { return reinterpret_cast<BatchRequest*>(this); }

  static void append(BatchRequest* newest, std::deque<BatchRequest*>& queue) {
    const auto before = std::ssize(queue);
    for (; newest != nullptr; newest = newest->next) queue.push_back(newest);
    std::reverse(queue.begin() + before, queue.end());
  }

  alignas(64) std::atomic<BatchRequest*> newest_ = nullptr;
  std::atomic<bool> asleep_ = false;
  Descriptor bell_;
  OwningThread reader_;
};

inline Status batcher_stopped() { return {Code::kCancelled, "the batcher has stopped"}; }

// Moves requests from the inbox through the runner and back to their callers. The batcher's queue owns the
// pump, and the batcher's thread uses it. Other threads may call only counts() and yields_to_crowd().
class BatchPump {
 public:
  // The runner must have been loaded, and the inbox must outlive the pump.
  BatchPump(BatcherOptions options, std::unique_ptr<BatchRunner> runner, RowBytes row, BatchInbox& inbox)
      : options_(std::move(options)), runner_(std::move(runner)), row_(row), inbox_(inbox) {}

  // Serves on the calling thread until `stopping` is set. When it returns, the inbox is closed and every
  // request has been answered.
  void run(const std::atomic<bool>& stopping, Duration spin);
  BatcherCounts counts() const;
  // What the runner last said.
  bool yields_to_crowd() const { return yields_.load(std::memory_order_relaxed); }

 private:
  // The requests of one batch in flight.
  struct Flight {
    std::vector<BatchRequest*> requests;
    std::size_t size = 0;  // With the padding.
  };

  // Starts or ends one batch, or loads the runner again. Gives false if there was nothing to do.
  bool step();
  // When the queued requests should next be acted on.
  TimePoint due() const;
  void launch();
  // Answers the oldest batch's requests, or queues them again if the failure allows that.
  void land(const BatchRunner::Ending& ending);
  void answer_oldest(const BatchRunner::Ending& ending);
  void drop_oldest();
  void load_again();
  // Whether requests should still wait for a lost daemon.
  bool patient() const;
  void fail_queued(const Status& status);

  BatcherOptions options_;
  std::unique_ptr<BatchRunner> runner_;
  RowBytes row_;
  BatchInbox& inbox_;
  std::deque<BatchRequest*> queue_;
  std::array<Flight, kBatchSlots> flights_;
  std::size_t oldest_ = 0;
  std::size_t flying_ = 0;

  // Why the runner must be loaded again, if it must.
  Status trouble_;
  // Set from the daemon's loss until a batch succeeds.
  std::optional<TimePoint> lost_at_;
  TimePoint next_load_{};

  mutable std::mutex counts_mutex_;
  BatcherCounts counts_;
  alignas(64) std::atomic<bool> yields_ = false;
};

}  // namespace gantry::detail

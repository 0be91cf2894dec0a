// A batcher as its callers' threads see it.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <span>
#include <thread>

#include "client/src/batcher/pump.h"
#include "client/src/forks.h"
#include "common/clock.h"
#include "common/cpus.h"
#include "common/errors.h"
#include "gantry/batcher.h"

namespace gantry::detail {
namespace {

// A request on the stack of the thread that waits for it in call(). The batcher's thread finishes it.
class BlockingRequest final : public BatchRequest {
 public:
  BlockingRequest(const void* value, std::span<std::byte> output, std::uint64_t& generation)
      : output_(output), generation_(generation) {
    input = value;
  }

  void finish(const Status& status, const void* output, std::uint64_t generation) override {
    status_ = status;
    generation_ = generation;
    if (output != nullptr) std::memcpy(output_.data(), output, output_.size());
    // The waiter may return at once. Unlike notify_one(), the system call needs only the address.
    const void* address = &state_;
    if (state_.exchange(kDone) == kAsleep) syscall(SYS_futex, address, FUTEX_WAKE_PRIVATE, 1);
  }

  Status wait(Duration spin) {
    for (const TimePoint until = Clock::now() + spin; state_.load() != kDone && Clock::now() < until;)
      relax();
    if (State expected = kAwake; state_.compare_exchange_strong(expected, kAsleep)) {
      while (state_.load() != kDone) syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kAsleep, nullptr);
    }
    return std::move(status_);
  }

 private:
  enum State : std::uint32_t { kAwake, kAsleep, kDone };

  std::span<std::byte> output_;
  std::uint64_t& generation_;
  Status status_;
  std::atomic<State> state_ = kAwake;
};

// The daemon keeps 64 prepared batches for a client.
constexpr std::size_t kMostBatchSizes = 64 / kBatchSlots;

Status check_batcher_options(const BatcherOptions& options) {
  const auto& ladder = options.ladder;
  if (ladder.empty() || ladder.size() > kMostBatchSizes)
    return invalid("a ladder has 1 to {} batch sizes, not {}", kMostBatchSizes, ladder.size());
  if (ladder.front() == 0) return invalid("a ladder's batch sizes start at 1 or more");
  if (const auto size = std::ranges::adjacent_find(ladder, std::greater_equal()); size != ladder.end())
    return invalid("a ladder's batch sizes must rise, but {} follows {}", size[1], size[0]);
  if (options.linger.count() < 0 || options.patience.count() < 0)
    return invalid("a batcher's linger and patience cannot be negative");
  return {};
}

// Owns the batcher's thread, and the inbox and pump that it uses. Any thread may call it.
class ThreadedQueue {
 public:
  ThreadedQueue(const BatcherOptions& options, std::unique_ptr<BatchRunner> runner, RowBytes row,
                Descriptor bell)
      : inbox_(std::move(bell)),
        pump_(options, std::move(runner), row, inbox_),
        output_bytes_(row.output),
        lingers_(options.linger.count() != 0),
        spin_(options.connect.spin.value_or(default_spin(cpus_))),
        thread_([this] {
          pthread_setname_np(pthread_self(), "gantry-batcher");
          pumping = this;
          pump_.run(stopping_, spin_);
        }) {}
  ~ThreadedQueue() {
    // A callback must not destroy its batcher, whose thread would have to join itself.
    GANTRY_CHECK(pumping != this);
    stop();
  }

  void submit(BatchRequest& request) {
    if (lingers_) request.queued = Clock::now();
    if (!inbox_.push(request)) request.finish(batcher_stopped(), nullptr, 0);
  }

  Status call(const void* input, void* output, std::uint64_t& generation) {
    if (pumping == this)
      return {Code::kFailedPrecondition, "call() on the batcher's own thread would never end; use submit()"};
    BlockingRequest request(input, {static_cast<std::byte*>(output), output_bytes_}, generation);
    submit(request);
    // More callers than this would spin on the CPUs that the batcher and the daemon need.
    const bool may_spin = 2 * ++waiting_ <= cpus_ && !pump_.yields_to_crowd();
    Status status = request.wait(may_spin ? spin_ : Duration());
    --waiting_;
    return status;
  }

  void stop() {
    stopping_.store(true);
    inbox_.wake();
    if (pumping != this) std::call_once(joined_, [this] { thread_.join(); });
  }

  BatcherCounts counts() const { return pump_.counts(); }

 private:
  // On a batcher's thread this is that batcher's queue, and on any other it is null.
  static inline thread_local const ThreadedQueue* pumping = nullptr;

  BatchInbox inbox_;
  BatchPump pump_;
  alignas(64) const std::size_t output_bytes_;
  const bool lingers_;
  const int cpus_ = usable_cpus();
  const Duration spin_;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> waiting_ = 0;
  std::once_flag joined_;
  std::thread thread_;
};

// The queue's thread does not exist in the child of a fork, so there the queue is neither used nor destroyed.
class ForkSafeQueue final : public BatchQueue {
 public:
  explicit ForkSafeQueue(std::unique_ptr<ThreadedQueue> queue) : queue_(queue.release()) {}
  ForkSafeQueue(const ForkSafeQueue&) = delete;
  ForkSafeQueue& operator=(const ForkSafeQueue&) = delete;
  ~ForkSafeQueue() override {
    if (!home_.is_left()) delete queue_;
  }

  void submit(BatchRequest& request) override {
    home_.is_left() ? request.finish(belongs_to_parent(), nullptr, 0) : queue_->submit(request);
  }
  Status call(const void* input, void* output, std::uint64_t& generation) override {
    return home_.is_left() ? belongs_to_parent() : queue_->call(input, output, generation);
  }
  void stop() override {
    if (!home_.is_left()) queue_->stop();
  }
  BatcherCounts counts() const override { return home_.is_left() ? BatcherCounts() : queue_->counts(); }

 private:
  HomeProcess home_;
  ThreadedQueue* queue_;
};

}  // namespace

Result<std::unique_ptr<BatchQueue>> start_batch_queue(const BatcherOptions& options,
                                                      std::unique_ptr<BatchRunner> runner, RowBytes row) {
  GANTRY_TRY(check_batcher_options(options));
  Descriptor bell(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!bell.valid()) return system_error("make an eventfd");
  GANTRY_TRY(runner->load());
  try {
    return std::make_unique<ForkSafeQueue>(
        std::make_unique<ThreadedQueue>(options, std::move(runner), row, std::move(bell)));
  } catch (const std::system_error& failure) {
    return system_error("start the batcher's thread", failure.code().value());
  }
}

}  // namespace gantry::detail

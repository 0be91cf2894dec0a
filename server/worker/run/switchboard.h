// What a worker's callers share: the way to each model, and the rules that span them all.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "common/cpus.h"
#include "server/worker/run/row_queue.h"
#include "server/worker/run/waker.h"

namespace gantry::worker {

// A *suspect* is a call, or a model's sample, that was running when a kernel faulted. It runs again with
// nothing beside it, so that a second fault shows whether it is the cause. One worker's lanes keep to that
// through this record.
struct Trials {
  // Whether other calls and batches must wait.
  bool under_way() const { return running || suspects_waiting > 0; }
  // Whether a suspect would be alone now.
  bool is_clear() const { return admitted == 0 && !any_batch(); }

  std::function<bool()> any_batch = [] { return false; };  // Whether a client has a batch in flight.
  std::size_t admitted = 0;                                // The calls that are in a queue or a pass.
  std::size_t suspects_waiting = 0;
  bool sampling = false;  // A model that is being loaded runs its sample.
  bool running = false;   // The one admitted call is a suspect.
};

// Keeps the most clients that have lately had work under way at one time.
class Crowd {
 public:
  explicit Crowd(int cpus) : cpus_(cpus) {}

  // Notes how many clients have work under way now.
  void note(std::uint32_t busy, TimePoint now) {
    if (now - since_ >= kPeriod) {
      before_ = now - since_ < 2 * kPeriod ? most_ : 0;
      most_ = 0;
      since_ = now;
    }
    most_ = std::max(most_, busy);
  }

  std::uint32_t busy_clients() const { return std::max(most_, before_); }
  bool is_crowded() const { return is_crowd(busy_clients(), cpus_); }

 private:
  static constexpr Duration kPeriod = std::chrono::milliseconds(20);

  int cpus_;
  TimePoint since_{};
  std::uint32_t most_ = 0;  // In the period that began at `since_`.
  std::uint32_t before_ = 0;
};

// Leads from a model's number, as calls name it, to the queue of the generation that serves it now. The
// Worker owns it, and only the dispatch thread uses it.
class Switchboard {
 public:
  // It is OK until the supervisor has refused the model.
  using Request = std::shared_ptr<const Status>;

  // `ask` must lead to a later serve() or refuse() with that number. `spins` is for the Waker.
  Switchboard(std::function<void(std::uint64_t)> ask, int cpus, bool spins)
      : crowd(cpus), waker(cpus, spins), ask_(std::move(ask)) {}

  // Gives null unless the model is served.
  RowQueue* find(std::uint64_t number) const {
    const auto found = served_.find(number);
    return found == served_.end() ? nullptr : found->second;
  }

  // Asks for a model that is not served, unless that has been done already.
  Request request(std::uint64_t number) {
    const auto [position, is_new] = requests_.try_emplace(number);
    if (is_new) {
      position->second = std::make_shared<Status>();
      ask_(number);
    }
    return position->second;
  }

  void serve(std::uint64_t number, RowQueue& queue) {
    served_[number] = &queue;
    requests_.erase(number);
  }

  void refuse(std::uint64_t number, const Status& reason) {
    if (const auto request = requests_.extract(number)) *request.mapped() = reason;
  }

  // No more calls go to this queue.
  void withdraw(const RowQueue& queue) {
    std::erase_if(served_, [&](const auto& entry) { return entry.second == &queue; });
  }

  Trials trials;
  Crowd crowd;
  Waker waker;

 private:
  std::function<void(std::uint64_t)> ask_;
  std::unordered_map<std::uint64_t, RowQueue*> served_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Status>> requests_;
};

}  // namespace gantry::worker

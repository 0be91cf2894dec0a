// The threads that do slow work for the dispatch thread.
#pragma once

#include <algorithm>
#include <optional>

#include "common/check.h"
#include "common/clock.h"
#include "server/metrics/stats.h"
#include "server/worker/threads/tasks.h"

namespace gantry::worker {

// The Worker owns it. Only the dispatch thread, which makes it, calls its methods, and none of them waits.
//
// Most methods take `work`, which runs on another thread, and `then`, which later gets its result on the
// dispatch thread. Each is destroyed on the thread that ran it. A thread does its work in the order given.
class Background {
 public:
  // Any thread may post a task for the dispatch thread here.
  Mailbox& mailbox() { return mailbox_; }
  bool is_dispatch_thread() const { return dispatch_thread_.is_current(); }

  // The memory thread makes, maps, reads and writes memory, and makes streams.
  template <typename Work, typename Then>
  void on_memory_thread(Work work, Then then) {
    memory_.post(chain(std::move(work), std::move(then)));
  }

  // Calls then() once the memory thread has done all the work that it has been given so far.
  template <typename Then>
  void after_memory_work(Then then) {
    on_memory_thread([] { return true; }, [then = std::move(then)](bool /*done*/) mutable { then(); });
  }

  // The graph thread builds and destroys graphs.
  template <typename Work, typename Then>
  void on_graph_thread(Work work, Then then) {
    graphs_.post(chain(std::move(work), std::move(then)));
  }

  // Calls then() once the graph thread has done all the work that it has been given so far.
  template <typename Then>
  void after_graph_work(Then then) {
    on_graph_thread([] { return true; }, [then = std::move(then)](bool /*done*/) mutable { then(); });
  }

  // The code thread reads large pieces of code before they are loaded.
  template <typename Work, typename Then>
  void on_code_thread(Work work, Then then) {
    code_.post(chain(std::move(work), std::move(then)));
  }

  // An examined batch waits for the device, so each gets an *examining thread* of its own, and holds up no
  // other. Another thread starts it, since it would inherit the dispatch thread's CPU.
  template <typename Work, typename Then>
  void on_examining_thread(Work work, Then then) {
    starter_.post(
        [task = chain(std::move(work), std::move(then))]() mutable { run_detached(std::move(task)); });
  }

  // A *stall* is a driver call that waits for every running kernel and holds up all launches meanwhile.
  // Stalls are made one at a time, each when the dispatcher sees that nothing long is running and calls
  // start_stall(). A stall that is one of a series counts as having waited `since` the series began.
  template <typename Work, typename Then>
  void when_quiet(Work work, Then then, TimePoint since = Clock::now()) {
    auto finish = [this, then = std::move(then)](auto&& result) mutable {
      stalling_ = false;
      last_stall_end_ = Clock::now();
      then(std::forward<decltype(result)>(result));
    };
    waiting_.insert(std::ranges::upper_bound(waiting_, since, {}, &Waiting::since),
                    {chain(std::move(work), std::move(finish)), since});
  }

  // For an object whose destructor makes a stall.
  template <typename Owner>
  void destroy_when_quiet(Owner owner) {
    when_quiet([owner = std::move(owner)] { return true; }, [](bool /*destroyed*/) {});
  }

  // Gives the time at which the oldest waiting stall was asked for, if any waits.
  std::optional<TimePoint> waiting_since() const {
    return waiting_.empty() ? std::nullopt : std::optional(waiting_.front().since);
  }
  bool stalling() const { return stalling_; }
  bool has_stalled_since(TimePoint time) const { return stalling_ || last_stall_end_ > time; }
  // Starts the oldest waiting stall, and adds the time that it has waited to `waits`.
  void start_stall(TimePoint now, metrics::Histogram& waits) {
    GANTRY_CHECK(!stalling_ && !waiting_.empty());
    waits.observe(now - waiting_.front().since);
    stalling_ = true;
    stalls_.post(std::move(waiting_.front().task));
    waiting_.pop_front();
  }

 private:
  struct Waiting {
    Task task;
    TimePoint since;
  };

  template <typename Work, typename Then>
  Task chain(Work work, Then then) {
    GANTRY_CHECK(is_dispatch_thread());
    return [this, work = std::make_unique<Work>(std::move(work)), then = std::move(then)]() mutable {
      auto result = (*work)();
      work.reset();
      mailbox_.post(
          [then = std::move(then), result = std::move(result)]() mutable { then(std::move(result)); });
    };
  }

  OwningThread dispatch_thread_;
  Mailbox mailbox_;
  std::deque<Waiting> waiting_;
  bool stalling_ = false;
  TimePoint last_stall_end_{};
  TaskThread memory_{"gantry-memory"};
  TaskThread graphs_{"gantry-graphs"};
  TaskThread code_{"gantry-code"};
  TaskThread starter_{"gantry-examine"};
  TaskThread stalls_{"gantry-loader"};
};

}  // namespace gantry::worker

// Work that moves between a worker's threads. Each queue's lock is held only to add or take tasks.
#pragma once

#include <atomic>
#include <concepts>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/descriptor.h"

namespace gantry::worker {

// Like std::function<void()>, for callables that cannot be copied.
class Task {
 public:
  template <typename Callable>
    requires(!std::same_as<Callable, Task>)
  Task(Callable callable) : held_(std::make_unique<Held<Callable>>(std::move(callable))) {}

  // Runs the callable and destroys it, so a task runs once.
  void run() { std::exchange(held_, nullptr)->run(); }

 private:
  struct Base {
    virtual ~Base() = default;
    virtual void run() = 0;
  };
  template <typename Callable>
  struct Held final : Base {
    explicit Held(Callable&& moved) : callable(std::move(moved)) {}
    void run() override { callable(); }
    Callable callable;
  };

  std::unique_ptr<Base> held_;
};

// Tasks that wait for a count to reach their number. One thread uses it.
class DeferredTasks {
 public:
  // Runs the task at once if the count, `reached`, is there already.
  void add(std::uint64_t number, std::uint64_t reached, Task task) {
    if (number <= reached) return task.run();
    tasks_.emplace(number, std::move(task));
  }

  void run_through(std::uint64_t reached) {
    while (!tasks_.empty() && tasks_.begin()->first <= reached) tasks_.extract(tasks_.begin()).mapped().run();
  }

 private:
  std::multimap<std::uint64_t, Task> tasks_;
};

// A thread that runs tasks in order. Any thread may post one. Destruction waits for those that have been
// posted.
class TaskThread {
 public:
  explicit TaskThread(const char* name);
  ~TaskThread();

  void post(Task task);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  bool stopping_ = false;
  std::thread thread_;
};

// Runs the task on a new thread, or on this one if the process may start no more.
void run_detached(Task task);

// Tasks that any thread posts and the dispatch thread runs. Finding it empty costs one load.
class Mailbox {
 public:
  Mailbox();

  void post(Task task);
  // Runs the tasks that have been posted. False if there were none.
  bool run_all() { return has_mail_.load(std::memory_order_acquire) && run_posted(); }
  // Each post makes an edge on this descriptor, for an edge-triggered epoll.
  int descriptor() const { return event_.get(); }

 private:
  bool run_posted();

  Descriptor event_;
  std::atomic<bool> has_mail_ = false;
  std::mutex mutex_;
  std::vector<Task> posted_;
  std::vector<Task> running_;
};

}  // namespace gantry::worker

#include "server/worker/threads/tasks.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include <system_error>

namespace gantry::worker {

// The thread names itself: naming another thread writes to /proc, which a confined worker may not.
TaskThread::TaskThread(const char* name)
    : thread_([this, name] {
        pthread_setname_np(pthread_self(), name);
        serve();
      }) {}

TaskThread::~TaskThread() {
  post([this] { stopping_ = true; });
  thread_.join();
}

void TaskThread::post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void TaskThread::serve() {
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !tasks_.empty(); });
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task.run();
  }
}

void run_detached(Task task) {
  const auto shared = std::make_shared<Task>(std::move(task));
  try {
    std::thread([shared] { shared->run(); }).detach();
  } catch (const std::system_error&) {
    shared->run();
  }
}

Mailbox::Mailbox() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Mailbox::post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    posted_.push_back(std::move(task));
    has_mail_.store(true, std::memory_order_release);
  }
  eventfd_write(event_.get(), 1);
}

bool Mailbox::run_posted() {
  {
    // The dispatch thread does not wait for the lock, since a poster that holds it may have lost its CPU.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return true;
    running_.swap(posted_);
    has_mail_.store(false, std::memory_order_relaxed);
  }
  for (Task& task : running_) task.run();
  running_.clear();
  return true;
}

}  // namespace gantry::worker

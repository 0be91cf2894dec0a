// The supervisor's calls to a worker. Only the event loop's thread uses these classes.
#pragma once

#include <sys/types.h>

#include <map>

#include "common/channel.h"
#include "common/check.h"
#include "server/loop/event_loop.h"
#include "server/protocol/worker.pb.h"
#include "server/supervisor/base/settings.h"

namespace gantry::supervisor {

// A worker's answer to one call, or the reason why no worker could answer.
struct Answer {
  Status status;
  protocol::FromWorker message{};
  Descriptors descriptors{};
};

// Gives the new memory that an answer carries, if the supervisor has room to keep its descriptor.
Result<SharedDescriptor> take_memory(Answer answer);

using OnAnswer = std::function<void(Answer)>;
using Answers = std::vector<Answer>;
using OnAnswers = std::function<void(const Answers&, const Status& failure)>;

protocol::ToWorker map_request(const protocol::Segment& segment);
protocol::ToWorker unmap_request(const protocol::Segment& segment);
// The worker answers this request when that batch is done.
protocol::ToWorker drain_request(std::uint64_t batch);

// One worker, as the supervisor calls it. A WorkerPool owns it until a Domain takes it, and destruction kills
// it. The daemon's workers are processes, from start_worker(); unit tests put a stand-in here.
class Worker {
 public:
  struct Events {
    // The worker has sent a message that answers no call.
    std::function<void(const protocol::FromWorker&)> news;
    // The process and its work on the device are gone, for this reason. The callback may destroy the Worker.
    std::function<void(const std::string&)> ended;
  };

  virtual ~Worker() = default;
  virtual pid_t pid() const = 0;
  // Whether a signal or a debugger has stopped the process.
  virtual bool stopped() const = 0;
  // Calls reach the worker in order. `on_answer` may be empty. It is never called from inside this method,
  // nor at all if the worker dies first.
  virtual void call(protocol::ToWorker request, SharedDescriptors descriptors, OnAnswer on_answer) = 0;
  // Leads to `events.ended`, with the first reason that was given.
  virtual void kill(const std::string& reason) = 0;

  Events events;
  // Set before `events.ended` if somebody else sent the process SIGKILL, so that no kernel can have been the
  // cause.
  bool killed_from_outside = false;
};

// Starts a gantry-worker on the device that CUDA numbers `ordinal`. Its first news is that it is ready.
Result<std::unique_ptr<Worker>> start_worker(loop::EventLoop& loop, const Settings& settings,
                                             std::uint32_t ordinal, const std::string& device);

// Waits for the answers to several calls. Give each call a callback from one_more(), and then call seal().
// The Join may be destroyed after that.
class Join {
 public:
  // `then` gets the answers in the order of their arrival, and the error of the last that failed, if any did.
  // If there are no calls, seal() calls it.
  explicit Join(OnAnswers then) { state_->then = std::move(then); }

  OnAnswer one_more();
  void seal() { state_->count_down(); }

 private:
  struct State {
    void count_down() {
      if (--owed == 0) then(answers, failure);
    }

    OnAnswers then;
    std::vector<Answer> answers;
    Status failure;
    std::size_t owed = 1;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Calls that outlast workers: a call that is unanswered when its worker dies is sent again to the next. Each
// Client owns one, and so does each Domain. No callback runs once the queue is destroyed.
class CallQueue {
 public:
  // Every call is made on behalf of that client. 0 stands for the worker as a whole.
  explicit CallQueue(std::uint64_t client = 0) : client_(client) {}

  // `on_answer` is called once, and never from inside this method.
  void call(protocol::ToWorker request, OnAnswer on_answer, SharedDescriptors descriptors = {});

  // Sends every unanswered call to this worker, in order, and new calls from then on.
  void connect(Worker& worker);
  // Sends no more calls, but still takes answers.
  void pause() { worker_ = nullptr; }
  // As pause(), and also ignores the answers to the calls that have been sent.
  void disconnect();

  // Answers every call with this error, including those that the callbacks make meanwhile.
  void fail_all(const Status& reason);
  // Forgets every call, with no answer.
  void clear() { calls_.clear(); }
  bool empty() const { return calls_.empty(); }

 private:
  struct Call {
    protocol::ToWorker request;
    OnAnswer on_answer;
    SharedDescriptors descriptors;
  };

  void send(std::uint64_t number);

  std::uint64_t client_;
  OwningThread thread_;
  Worker* worker_ = nullptr;
  std::shared_ptr<bool> connection_;
  std::map<std::uint64_t, Call> calls_;
  std::uint64_t count_ = 0;
};

}  // namespace gantry::supervisor

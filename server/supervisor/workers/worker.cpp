#include "server/supervisor/workers/worker.h"

#include <unistd.h>

#include <csignal>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "common/messages.h"
#include "common/process.h"
#include "server/limits/headroom.h"
#include "server/loop/link.h"

namespace gantry::supervisor {
namespace {

// A worker holds a call's descriptors until it answers, and Linux counts those in a socket against the
// sender's limit. A recovery can have many thousands to pass, so only this many calls carry any at one time.
constexpr std::size_t kMaxCarrying = 16;
// The driver can take many seconds to open a GPU that nothing else has open.
constexpr std::chrono::seconds kLongestStart{120};

// A gantry-worker process, and the socket to it.
class WorkerProcess final : public Worker {
 public:
  WorkerProcess(loop::EventLoop& loop, Process process, Descriptor socket)
      : process_(std::move(process)), link_(loop, std::move(socket)), timer_(loop) {
    receive();
    timer_.after(kLongestStart, [this] {
      kill(fmt::format("it had not opened its device after {} s", kLongestStart.count()));
    });
  }

  pid_t pid() const override { return process_.pid(); }
  bool stopped() const override { return process_.stopped(); }
  void call(protocol::ToWorker request, SharedDescriptors descriptors, OnAnswer on_answer) override;
  void kill(const std::string& reason) override;

 private:
  struct Call {
    protocol::ToWorker request;
    SharedDescriptors descriptors;
  };

  void send_waiting();
  void receive();
  void await_exit();

  Process process_;
  loop::Link link_;
  loop::Timer timer_;
  std::string reason_;
  std::uint64_t calls_ = 0;
  std::unordered_map<std::uint64_t, OnAnswer> unanswered_;
  // The unanswered calls whose descriptors the worker has been sent, and the calls that wait behind them.
  std::unordered_set<std::uint64_t> carrying_;
  std::deque<Call> waiting_;
};

void WorkerProcess::call(protocol::ToWorker request, SharedDescriptors descriptors, OnAnswer on_answer) {
  if (on_answer) {
    request.set_call(++calls_);
    unanswered_[calls_] = std::move(on_answer);
  }
  waiting_.push_back({std::move(request), std::move(descriptors)});
  send_waiting();
}

void WorkerProcess::send_waiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Call& next = waiting_.front();
    if (!next.descriptors.empty() && next.request.call() != 0) {
      if (carrying_.size() == kMaxCarrying) return;
      carrying_.insert(next.request.call());
    }
    link_.send(next.request, std::move(next.descriptors));
  }
}

void WorkerProcess::kill(const std::string& reason) {
  if (reason_.empty()) reason_ = reason;
  process_.kill(SIGKILL);
}

void WorkerProcess::receive() {
  link_.receive<protocol::FromWorker>([this](Result<protocol::FromWorker> message, Descriptors descriptors) {
    if (!message.ok()) {
      kill(message.status().code() == Code::kUnavailable ? "" : message.status().message());
      return await_exit();
    }
    receive();
    if (message->has_ready()) timer_.cancel();
    if (carrying_.erase(message->call()) != 0) send_waiting();
    if (auto call = unanswered_.extract(message->call())) {
      call.mapped()({error_in(*message), std::move(*message), std::move(descriptors)});
    } else if (message->has_error()) {
      kill(message->error().message());
    } else {
      const auto news = events.news;
      news(*message);
    }
  });
}

// A worker's kernels may write to buffers until the process is gone, which is after its socket closes.
void WorkerProcess::await_exit() {
  if (process_.running()) return timer_.after(std::chrono::microseconds(500), [this] { await_exit(); });
  const int status = process_.wait();
  const std::string exit = "it " + describe_exit(status);
  killed_from_outside = reason_.empty() && status == 128 + SIGKILL;
  const auto ended = std::move(events.ended);
  ended(reason_.empty() ? exit : std::string(reason_));
}

}  // namespace

Result<SharedDescriptor> take_memory(Answer answer) {
  GANTRY_TRY(answer.status);
  if (answer.descriptors.empty()) return descriptors_lost("the daemon");
  GANTRY_TRY(limits::check_room_to_keep(answer.descriptors.front().get()));
  return SharedDescriptor(std::move(answer.descriptors.front()));
}

protocol::ToWorker map_request(const protocol::Segment& segment) {
  protocol::ToWorker request;
  *request.mutable_map_segment() = segment;
  return request;
}

protocol::ToWorker unmap_request(const protocol::Segment& segment) {
  protocol::ToWorker request;
  *request.mutable_unmap_segment() = segment;
  return request;
}

protocol::ToWorker drain_request(std::uint64_t batch) {
  protocol::ToWorker request;
  request.mutable_drain()->set_batch(batch);
  return request;
}

Result<std::unique_ptr<Worker>> start_worker(loop::EventLoop& loop, const Settings& settings,
                                             std::uint32_t ordinal, const std::string& device) {
  auto sockets = socket_pair();
  GANTRY_TRY(sockets);
  auto process = Process::spawn(
      {beside_this_program("gantry-worker"), device, std::to_string(ordinal),
       std::to_string(settings.device_heap_bytes), std::to_string(settings.device_stack_bytes)},
      {.descriptors = {{sockets->second.get(), STDIN_FILENO}}, .own_group = true});
  GANTRY_TRY(process);
  return std::make_unique<WorkerProcess>(loop, std::move(process).value(), std::move(sockets->first));
}

OnAnswer Join::one_more() {
  ++state_->owed;
  return [state = state_](Answer answer) {
    if (!answer.status.ok()) state->failure = answer.status;
    state->answers.push_back(std::move(answer));
    state->count_down();
  };
}

void CallQueue::call(protocol::ToWorker request, OnAnswer on_answer, SharedDescriptors descriptors) {
  GANTRY_CHECK(thread_.is_current());
  request.set_client(client_);
  calls_[++count_] = {std::move(request), std::move(on_answer), std::move(descriptors)};
  if (worker_ != nullptr) send(count_);
}

void CallQueue::connect(Worker& worker) {
  worker_ = &worker;
  connection_ = std::make_shared<bool>();
  for (const auto& [number, call] : calls_) send(number);
}

void CallQueue::disconnect() {
  pause();
  connection_.reset();
}

void CallQueue::send(std::uint64_t number) {
  const Call& sent = calls_.at(number);
  worker_->call(sent.request, sent.descriptors,
                [this, number, connection = std::weak_ptr(connection_)](Answer answer) {
                  if (connection.expired()) return;
                  if (auto call = calls_.extract(number)) call.mapped().on_answer(std::move(answer));
                });
}

void CallQueue::fail_all(const Status& reason) {
  while (!calls_.empty()) calls_.extract(calls_.begin()).mapped().on_answer({reason});
}

}  // namespace gantry::supervisor

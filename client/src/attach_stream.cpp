#include "client/src/attach_stream.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "client/src/grpc_connection.h"
#include "common/descriptor.h"

namespace gantry::detail {
namespace {

class GrpcStream final : public AttachStream, grpc::ClientBidiReactor<v1::AttachRequest, v1::AttachResponse> {
 public:
  GrpcStream(Connection connection, Descriptor event)
      : connection_(std::move(connection)), event_(std::move(event)) {
    connection_.stub->async()->Attach(&context_, this);
    // Writes start outside reactions, so the call must not end under them.
    AddHold();
    StartRead(&incoming_);
    StartCall();
  }

  ~GrpcStream() override {
    context_.TryCancel();
    std::unique_lock lock(mutex_);
    ended_changed_.wait(lock, [&] { return !end_.ok(); });
  }

  void write(v1::AttachRequest request) override {
    std::unique_lock lock(mutex_);
    if (closed_) return;
    const v1::AttachRequest& queued = outbox_.emplace_back(std::move(request));
    if (outbox_.size() > 1) return;
    lock.unlock();
    StartWrite(&queued);
  }

  Result<std::optional<v1::AttachResponse>> read() override {
    if (!has_news_.load(std::memory_order_acquire)) return std::nullopt;
    const std::lock_guard lock(mutex_);
    if (inbox_.empty()) return end_;
    v1::AttachResponse response = std::move(inbox_.front());
    inbox_.pop_front();
    has_news_ = !inbox_.empty() || !end_.ok();
    return response;
  }

  void prepare_to_sleep() override {
    const std::lock_guard lock(mutex_);
    eventfd_t count = 0;
    if (end_.ok()) eventfd_read(event_.get(), &count);
    asleep_ = true;
  }

  int descriptor() const override { return event_.get(); }

 private:
  void OnReadDone(bool ok) override {
    std::unique_lock lock(mutex_);
    if (ok) {
      inbox_.push_back(std::move(incoming_));
      announce();
      lock.unlock();
      return StartRead(&incoming_);
    }
    closed_ = true;
    if (!outbox_.empty()) return;
    lock.unlock();
    RemoveHold();
  }

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    outbox_.pop_front();
    if (!ok || closed_) outbox_.clear();
    const v1::AttachRequest* next = outbox_.empty() ? nullptr : &outbox_.front();
    const bool closed = closed_;
    lock.unlock();
    if (next != nullptr) StartWrite(next);
    if (closed) RemoveHold();
  }

  void OnDone(const grpc::Status& status) override {
    const std::lock_guard lock(mutex_);
    end_ =
        connection_.translate(status.ok() ? grpc::Status(grpc::UNAVAILABLE, "it ended the stream") : status);
    asleep_ = true;
    announce();
    ended_changed_.notify_all();
  }

  void announce() {
    has_news_.store(true, std::memory_order_release);
    if (std::exchange(asleep_, false)) eventfd_write(event_.get(), 1);
  }

  Connection connection_;
  Descriptor event_;
  grpc::ClientContext context_;
  v1::AttachResponse incoming_;
  std::atomic<bool> has_news_ = false;

  std::mutex mutex_;
  std::condition_variable ended_changed_;
  std::deque<v1::AttachRequest> outbox_;  // The first is being written.
  std::deque<v1::AttachResponse> inbox_;
  bool asleep_ = false;
  bool closed_ = false;  // Reading has ended. The hold goes when writing has too.
  Status end_;
};

}  // namespace

Result<std::unique_ptr<AttachStream>> AttachStream::open(const ConnectOptions& options) {
  auto connection = dial(options);
  GANTRY_TRY(connection);
  Descriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event.valid()) return system_error("make an event descriptor");
  return std::make_unique<GrpcStream>(std::move(connection).value(), std::move(event));
}

}  // namespace gantry::detail

// The client's own thread drives the call while it is busy with it, which saves waking another for every
// response. A second thread takes over when the client sleeps or has been away for a while, so that queued
// requests go out, pings are answered and the descriptor becomes readable.
#include "client/src/attach_stream.h"

#include <grpcpp/generic/generic_stub.h>
#include <sys/eventfd.h>

#include <deque>
#include <mutex>
#include <thread>

#include "client/src/grpc_connection.h"
#include "common/claim.h"
#include "common/descriptor.h"
#include "common/slice_writer.h"

namespace gantry::detail {
namespace {

// How long the client keeps the call to itself after it last used it.
constexpr Duration kClaimTime = std::chrono::milliseconds(2);

// The generated stub would copy each request's bytes once more.
using AttachStub = grpc::TemplatedGenericStub<grpc::ByteBuffer, v1::AttachResponse>;
constexpr const char* kAttachMethod = "/gantry.v1.GantryService/Attach";

class GrpcStream final : public AttachStream {
 public:
  GrpcStream(Connection connection, Descriptor event)
      : connection_(std::move(connection)),
        event_(std::move(event)),
        call_(AttachStub(connection_.channel).PrepareCall(&context_, kAttachMethod, &queue_)) {
    call_->StartCall(&writing_);
    stand_in_ = std::thread([this] { stand_in(); });
  }

  ~GrpcStream() override {
    context_.TryCancel();
    announce_sleep();
    stand_in_.join();
    queue_.Shutdown();
    for (Event event; queue_.Next(&event.tag, &event.ok);) {
    }
  }

  void write(const std::shared_ptr<const v1::AttachRequest>& request) override {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    if (!asleep_) claim_.extend(kClaimTime);
    outbox_.push_back(SliceWriter::encode(request));
    while (writing_ && take_event()) {
    }
    proceed();
    if (!outbox_.empty()) claim_.end();
  }

  Result<std::optional<v1::AttachResponse>> read() override {
    if (standing_in_.load(std::memory_order_acquire) && !has_news_.load(std::memory_order_acquire))
      return std::nullopt;
    const std::lock_guard lock(mutex_);
    if (!asleep_) {
      claim_.extend(kClaimTime);
      // A read starts only now, and not when the last one ended, since nobody is waiting for it yet.
      if (!has_news_) proceed();
      if (!has_news_) take_event();
    }
    if (!has_news_) return std::nullopt;
    if (inbox_.empty()) return end_;
    v1::AttachResponse response = std::move(inbox_.front());
    inbox_.pop_front();
    has_news_ = !inbox_.empty() || !end_.ok();
    return response;
  }

  void announce_sleep() override {
    const std::lock_guard lock(mutex_);
    eventfd_t count = 0;
    if (end_.ok()) eventfd_read(event_.get(), &count);
    asleep_ = true;
    claim_.end();
  }

  int descriptor() const override { return event_.get(); }
  bool is_local() const override { return !connection_.tcp; }

 private:
  struct Event {
    void* tag = nullptr;
    bool ok = false;
  };

  // Gives false if gRPC has no event now, or if the stand-in thread will take it.
  bool take_event() {
    Event event;
    if (standing_in_ || queue_.AsyncNext(&event.tag, &event.ok, gpr_time_0(GPR_CLOCK_MONOTONIC)) !=
                            grpc::CompletionQueue::GOT_EVENT) {
      return false;
    }
    handle(event);
    return true;
  }

  void stand_in() {
    while (true) {
      claim_.await_end();
      std::unique_lock lock(mutex_);
      for (proceed(); end_.ok() && (!outbox_.empty() || !claim_.holds()); proceed()) {
        standing_in_ = true;
        lock.unlock();
        Event event;
        queue_.Next(&event.tag, &event.ok);
        lock.lock();
        handle(event);
      }
      standing_in_ = false;
      if (!end_.ok()) return;
    }
  }

  // Starts each operation that can start. The stand-in thread may be waiting meanwhile.
  void proceed() {
    if (closed_) {
      if (!writing_ && !std::exchange(finishing_, true)) call_->Finish(&status_, &finishing_);
      return;
    }
    if (!writing_ && !outbox_.empty()) {
      writing_ = true;
      call_->Write(outbox_.front(), &writing_);
      outbox_.pop_front();
    }
    if (!std::exchange(reading_, true)) call_->Read(&incoming_, &reading_);
  }

  void handle(const Event& event) {
    if (event.tag == &writing_) {
      // If the write failed, so will a read, once the responses that have arrived are taken.
      writing_ = false;
    } else if (event.tag == &finishing_) {
      end_ = connection_.translate(status_.ok() ? grpc::Status(grpc::UNAVAILABLE, "it ended the stream")
                                                : status_);
      asleep_ = true;
      announce();
    } else if (event.ok) {
      reading_ = false;
      inbox_.push_back(std::move(incoming_));
      announce();
    } else {
      closed_ = true;
      outbox_.clear();
    }
  }

  void announce() {
    has_news_.store(true, std::memory_order_release);
    if (std::exchange(asleep_, false)) eventfd_write(event_.get(), 1);
  }

  Connection connection_;
  Descriptor event_;
  grpc::ClientContext context_;
  grpc::CompletionQueue queue_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<grpc::ByteBuffer, v1::AttachResponse>> call_;

  std::mutex mutex_;
  v1::AttachResponse incoming_;
  grpc::Status status_;
  std::deque<grpc::ByteBuffer> outbox_;
  std::deque<v1::AttachResponse> inbox_;
  // Each is true while its operation is under way, and its address is that operation's tag.
  bool writing_ = true;  // Starting the call counts as one.
  bool reading_ = false;
  bool finishing_ = false;
  bool closed_ = false;  // Reading has ended.
  bool asleep_ = false;
  Status end_;
  // These change only under the lock.
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> standing_in_ = false;

  Claim claim_;
  std::thread stand_in_;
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

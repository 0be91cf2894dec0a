// Every use of gRPC in the library: the Attach stream and the unary calls.
#include <grpcpp/create_channel.h>
#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "client/src/attach_stream.h"
#include "client/src/internals.h"
#include "common/descriptor.h"
#include "common/errors.h"
#include "common/runtime_dir.h"
#include "gantry/v1/service.grpc.pb.h"

namespace gantry::detail {
namespace {

using Stub = v1::GantryService::Stub;

struct Connection {
  std::string place;
  std::unique_ptr<Stub> stub;

  Status translate(const grpc::Status& status) const {
    const Code code = code_from_number(status.error_code());
    if (code != Code::kUnavailable) return {code, status.error_message()};
    return error(code, "no daemon answers at {} ({})", place, status.error_message());
  }
};

// gRPC reads a target as a URI.
std::string unix_target(const std::string& path) {
  std::string target = "unix:";
  for (const unsigned char c : path)
    target +=
        std::isalnum(c) != 0 || c == '/' ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  return target;
}

Result<Connection> dial(const ConnectOptions& options) {
  std::string place = options.address;
  std::string target = options.address;
  if (target.empty()) {
    const auto folder = RuntimeDir::find(options.runtime_dir);
    GANTRY_TRY(folder);
    place = folder->grpc_socket();
    target = unix_target(place);
  }
  grpc::ChannelArguments arguments;
  // A shared connection would carry one client's failed attempts over to the next.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return Connection{place, v1::GantryService::NewStub(grpc::CreateCustomChannel(
                               target, grpc::InsecureChannelCredentials(), arguments))};
}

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

template <typename Request, typename Response>
Result<Response> call(const ConnectOptions& options,
                      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                      const Request& request = {}) {
  const auto connection = dial(options);
  GANTRY_TRY(connection);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
  Response response;
  GANTRY_TRY(connection->translate((*connection->stub.*method)(&context, request, &response)));
  return response;
}

}  // namespace

Result<std::unique_ptr<AttachStream>> AttachStream::open(const ConnectOptions& options) {
  auto connection = dial(options);
  GANTRY_TRY(connection);
  Descriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event.valid()) return system_error("make an event descriptor");
  return std::make_unique<GrpcStream>(std::move(connection).value(), std::move(event));
}

Result<v1::GetStatusResponse> get_status(const ConnectOptions& options) {
  return call(options, &Stub::GetStatus);
}

Result<v1::ListKernelsResponse> list_kernels(const ConnectOptions& options) {
  return call(options, &Stub::ListKernels);
}

Result<v1::CacheChange> evict_by_name(const ConnectOptions& options, const std::string& name) {
  v1::EvictRequest request;
  request.set_name(name);
  const auto response = call(options, &Stub::Evict, request);
  GANTRY_TRY(response);
  return response->change();
}

Result<v1::CacheChange> clear_cache(const ConnectOptions& options) {
  const auto response = call(options, &Stub::Clear);
  GANTRY_TRY(response);
  return response->change();
}

}  // namespace gantry::detail

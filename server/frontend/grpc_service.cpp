#include "server/frontend/grpc_service.h"

#include "common/slice_writer.h"
#include "server/frontend/relay.h"
#include "server/frontend/warmer.h"

namespace gantry::frontend {
namespace {

class AttachCall final
    : public StreamCall<grpc::ByteBuffer, grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>>,
      Relay::Stream {
 public:
  explicit AttachCall(Service& service) : service_(service) {
    service.methods.RequestAttach(&context_, &responder_, &service.queue, &service.queue, arrival());
  }

 private:
  void on_arrival() override {
    service_.pump.start<AttachCall>(service_);
    if (ended()) return;
    relay_.emplace(service_.supervisor, service_.identify(context_), static_cast<Relay::Stream&>(*this),
                   service_.pump.polling_on_demand());
  }
  void on_written() override { relay_->on_written(); }
  void on_gone() override { relay_.reset(); }

  void read() override {
    if (ended()) return;
    responder_.Read(&incoming_, begin(read_, [this](bool ok) {
      service_.pump.note_request();
      if (!relay_) return;
      v1::AttachRequest request;
      const bool whole =
          ok && grpc::SerializationTraits<v1::AttachRequest>::Deserialize(&incoming_, &request).ok();
      whole ? relay_->on_request(std::move(request)) : relay_->on_last_request();
    }));
  }
  void write(v1::AttachResponse response) override {
    send(SliceWriter::encode(std::make_shared<v1::AttachResponse>(std::move(response))));
    service_.pump.note_response();
  }
  std::size_t backlog() const override { return unsent(); }
  void finish(const Status& status) override { end(status); }

  Service& service_;
  grpc::ByteBuffer incoming_;
  Operation read_;
  std::optional<Relay> relay_;
};

class WarmCall final : public StreamCall<v1::WarmResponse, grpc::ServerAsyncWriter<v1::WarmResponse>>,
                       Warmer::Stream {
 public:
  explicit WarmCall(Service& service) : service_(service) {
    service.methods.RequestWarm(&context_, &request_, &responder_, &service.queue, &service.queue, arrival());
  }

 private:
  void on_arrival() override {
    service_.pump.start<WarmCall>(service_);
    if (ended()) return;
    warmer_ = std::make_shared<Warmer>(service_.supervisor.services(), service_.identify(context_), request_,
                                       static_cast<Warmer::Stream&>(*this));
    warmer_->start();
  }
  void on_written() override { warmer_->proceed(); }
  void on_gone() override { warmer_.reset(); }

  void write(v1::WarmResponse response) override { send(std::move(response)); }
  std::size_t backlog() const override { return unsent(); }
  void finish(const Status& status) override { end(status); }

  Service& service_;
  v1::WarmRequest request_;
  std::shared_ptr<Warmer> warmer_;
};

class TraceCall final : public StreamCall<v1::TraceResponse, grpc::ServerAsyncWriter<v1::TraceResponse>> {
 public:
  explicit TraceCall(Service& service) : service_(service), timer_(service.supervisor.services().loop) {
    service.methods.RequestTrace(&context_, &request_, &responder_, &service.queue, &service.queue,
                                 arrival());
  }

 private:
  static constexpr std::uint32_t kLongestMs = 60'000;

  void on_arrival() override {
    service_.pump.start<TraceCall>(service_);
    if (ended()) return;
    if (request_.duration_ms() == 0 || request_.duration_ms() > kLongestMs)
      return end(invalid("a trace takes from 1 ms to {} s", kLongestMs / 1000));
    trace_ = std::make_unique<supervisor::Trace>(service_.identify(context_));
    if (const Status status = service_.supervisor.start_trace(*trace_); !status.ok()) return end(status);
    recording_ = true;
    timer_.after(std::chrono::milliseconds(request_.duration_ms()), [this] {
      if (stop()) on_written();
    });
  }
  void on_written() override {
    auto part = trace_->next_part();
    part ? send(std::move(*part)) : end({});
  }
  void on_gone() override { stop(); }

  // False if it had stopped already.
  bool stop() {
    if (recording_) service_.supervisor.stop_trace();
    return std::exchange(recording_, false);
  }

  Service& service_;
  v1::TraceRequest request_;
  std::unique_ptr<supervisor::Trace> trace_;
  bool recording_ = false;
  loop::Timer timer_;
};

// Has the handler answer every call of one unary method.
template <typename Handler, typename Await>
void pass_to(Handler& handler, Service& service, Await await) {
  serve_unary(
      service.pump, service.queue, service.methods, await,
      [&service, &handler](const grpc::ServerContext& context, const auto& request, const auto& reply) {
        handler.handle(service.identify(context), request, reply);
      });
}

}  // namespace

void Service::await_calls() {
  pump.start<AttachCall>(*this);
  pump.start<WarmCall>(*this);
  pump.start<TraceCall>(*this);
  pass_to(monitor, *this, &Methods::RequestGetStatus);
  pass_to(monitor, *this, &Methods::RequestGetActivity);
  pass_to(monitor, *this, &Methods::RequestListModels);
  pass_to(inspector, *this, &Methods::RequestListKernels);
  pass_to(inspector, *this, &Methods::RequestExplain);
  pass_to(inspector, *this, &Methods::RequestDump);
  pass_to(reloader, *this, &Methods::RequestReload);
  pass_to(reloader, *this, &Methods::RequestEvict);
  pass_to(reloader, *this, &Methods::RequestClear);
}

}  // namespace gantry::frontend

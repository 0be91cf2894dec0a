// The gRPC transport: requests, batches and calls on one stream, with the bytes of host buffers beside them.
#include "client/src/attach_stream.h"
#include "client/src/client_state.h"
#include "client/src/host_mirror.h"
#include "client/src/kept_batches.h"
#include "common/messages.h"
#include "common/text.h"

namespace gantry::detail {
namespace {

// Larger inputs go ahead of their batch, in requests of their own.
constexpr std::size_t kMaxInlineBytes = 1 << 20;

// During a long wait the CPUs forget gRPC's code, and the round trip then takes twice as long. So a
// *warm-up* goes the same way shortly before the wait should end. It is an empty request, which any daemon
// refuses at once.
constexpr std::uint64_t kWarmUpId = 1;  // All other requests have 0.
constexpr Duration kWarmUpAhead = std::chrono::microseconds(110);
constexpr Duration kShortestWarmedWait = std::chrono::microseconds(180);

BatchReport report_in(const v1::Finished& finished) {
  BatchReport report{.replayed = finished.replayed()};
  for (const v1::LaunchReport& launch : finished.launches()) {
    report.launches.push_back(
        {from_message(launch.resolved()), launch.pdl(), {launch.hints().begin(), launch.hints().end()}});
  }
  for (const auto& [buffer, number] : finished.generations()) report.generations.push_back({buffer, number});
  return report;
}

// At least 1, since 0 means no deadline.
std::uint64_t microseconds_until(TimePoint deadline) {
  const TimePoint now = Clock::now();
  return std::max<std::int64_t>((std::max(deadline, now) - now) / std::chrono::microseconds(1), 1);
}

class GrpcClientState final : public ClientState {
 public:
  using ClientState::ClientState;

  void forget_host_buffer(std::uint64_t handle) override {
    ClientState::forget_host_buffer(handle);
    mirror_.remove(handle);
  }

 private:
  Status link() override {
    GANTRY_TRY(move_into(stream_, AttachStream::open(options())));
    const auto response = greet(nullptr);
    if (response.ok()) kept_ = KeptBatches(response->welcome().kept_batches());
    return response.status();
  }

  int transport_descriptor() override { return stream_->descriptor(); }
  std::uint32_t busy_clients() const override { return busy_clients_; }

  void look_for_loss() override {
    while (connection().ok() && receive()) {
    }
  }

  Result<v1::AttachResponse> exchange(const v1::AttachRequest& request,
                                      Descriptors* /*descriptors*/) override {
    stream_->write(request);
    receive_until([&] { return answer_.has_value(); }, TimePoint::max());
    if (!answer_) return connection();
    return *std::exchange(answer_, std::nullopt);
  }

  Status send(std::span<const std::byte> items, std::uint32_t flags, TimePoint deadline) override {
    const auto request = std::make_shared<v1::AttachRequest>();
    v1::Submit& submit = *request->mutable_submit();
    submit.set_report((flags & wire::kReport) != 0);
    submit.set_specialize((flags & wire::kSpecialize) != 0);
    submit.set_safe_to_retry((flags & wire::kSafeToRetry) != 0);
    submit.set_prepare((flags & wire::kPrepare) != 0);
    submit.set_profile((flags & wire::kProfile) != 0);
    submit.set_seen_abort(seen_abort());
    if (submitted() - done() == wire::kSlots) advance(done() + 1, TimePoint::max());
    if (!submit.specialize() && !submit.prepare()) {
      advance(mirror_.scan(items, done()), TimePoint::max());
      mirror_.attach(submit, submitted() + 1);
      GANTRY_TRY(send_large_inputs(submit));
    }
    GANTRY_TRY(connection());
    kept_.pack(items, submit);
    if (deadline != TimePoint::max()) submit.set_start_within_us(microseconds_until(deadline));
    stream_->write(request);
    mirror_.note_sent(submit);
    return {};
  }

  Status send_call(const wire::CallRequest& call) override {
    std::size_t input_bytes = 0;
    for (const std::span<const std::byte> input : call.inputs) input_bytes += input.size();
    // The stream queues whatever it is given, so this holds calls to the room that they have in a ring.
    const std::size_t bytes = input_bytes + call.output_bytes;
    receive_until(
        [&] { return submitted() - done() < wire::kSlots && bytes_in_flight_ + bytes <= wire::kRowsBytes; },
        TimePoint::max());
    GANTRY_TRY(connection());
    v1::AttachRequest request;
    v1::Call& message = *request.mutable_call();
    message.set_model(call.model);
    message.set_rows(call.rows);
    message.set_size(call.size);
    message.set_output_bytes(call.output_bytes);
    message.mutable_inputs()->reserve(input_bytes);
    for (const std::span<const std::byte> input : call.inputs)
      message.mutable_inputs()->append(text_of(input));
    if (call.deadline != TimePoint::max()) message.set_start_within_us(microseconds_until(call.deadline));
    stream_->write(std::move(request));
    call_bytes_[(submitted() + 1) % wire::kSlots] = bytes;
    bytes_in_flight_ += bytes;
    return {};
  }

  Status send_large_inputs(v1::Submit& submit) {
    std::size_t total = 0;
    for (const v1::Chunk& input : submit.inputs()) total += input.data().size();
    if (total <= kMaxInlineBytes) return {};
    mirror_.note_sent(submit);
    for (const v1::Chunk& input : submit.inputs())
      GANTRY_TRY(write(input.buffer(), input.offset(), bytes_of(input.data())));
    submit.clear_inputs();
    return {};
  }

  void advance(std::uint64_t number, TimePoint deadline) override {
    if (done() >= number) return;
    const TimePoint began = Clock::now();
    // A warm-up would take the daemon's time from other clients.
    const bool warms_up =
        last_wait_ >= kShortestWarmedWait && busy_clients_ <= 1 && stream_ && stream_->is_local();
    receive_until([&] { return done() >= number; }, deadline,
                  warms_up ? began + last_wait_ - kWarmUpAhead : TimePoint::max());
    if (done() < number) return;
    last_wait_ = Clock::now() - began;
    patience().note_wait(last_wait_);
  }

  // It warms up only if it is still spinning at that time.
  template <typename Condition>
  void receive_until(Condition satisfied, TimePoint deadline, TimePoint warm_up_at = TimePoint::max()) {
    const TimePoint began = Clock::now();
    while (!satisfied() && connection().ok()) {
      if (receive()) continue;
      const TimePoint now = Clock::now();
      if (now < deadline && patience().spins(now - began, busy_clients_)) {
        if (now >= warm_up_at) {
          warm_up_at = TimePoint::max();
          warm_up();
        }
        relax();
        continue;
      }
      stream_->announce_sleep();
      if (receive()) continue;
      if (now >= deadline) return;
      pollfd wanted{stream_->descriptor(), POLLIN, 0};
      poll_until({&wanted, 1}, deadline);
    }
  }

  void warm_up() {
    v1::AttachRequest request;
    request.set_id(kWarmUpId);
    stream_->write(std::move(request));
  }

  // False if nothing has happened.
  bool receive() {
    auto next = stream_->read();
    lose(next.status());
    if (!next.ok()) return true;
    if (!*next) return false;
    v1::AttachResponse& response = **next;
    if (!response.has_finished()) {
      if (response.id() != kWarmUpId) answer_ = std::move(response);
      return true;
    }
    const v1::Finished& finished = response.finished();
    busy_clients_ = finished.busy_clients();
    for (const v1::Chunk& output : finished.outputs()) mirror_.apply(output);
    outputs_ += finished.answer().outputs();
    if (finished.more()) return true;
    const std::string outputs = std::exchange(outputs_, {});
    bytes_in_flight_ -= std::exchange(call_bytes_[finished.number() % wire::kSlots], 0);
    if (finished.has_findings()) record_findings(finished.number(), finished.findings());
    if (is_call(finished.number()) && !response.has_error()) {
      deliver(finished.number(), {finished.answer().generation(), bytes_of(outputs)});
    } else if (response.has_error() || finished.replayed() || !finished.launches().empty() ||
               !finished.generations().empty()) {
      record(finished.number(), {error_in(response), report_in(finished)});
    }
    set_done(finished.number());
    return true;
  }

  Result<Mapping> map_host_buffer(const v1::BufferHandle& buffer, std::uint64_t size,
                                  const Descriptors& /*descriptors*/) override {
    const auto memory = sealed_memory("gantry-mirror", size);
    GANTRY_TRY(memory);
    auto mapping = Mapping::map(memory->get(), size);
    if (mapping.ok()) mirror_.add(buffer.handle(), mapping->bytes());
    return mapping;
  }

  void disconnect() override {
    stream_.reset();
    mirror_ = {};
    outputs_ = {};
    call_bytes_ = {};
    bytes_in_flight_ = 0;
  }

  std::unique_ptr<AttachStream> stream_;
  HostMirror mirror_;
  KeptBatches kept_;
  std::optional<v1::AttachResponse> answer_;
  // What has come of the next call's outputs. The program gets all of them or none, since a call that is
  // tried again may have its inputs in the same memory.
  std::string outputs_;
  // The inputs and outputs of the calls in flight: by slot, and in all.
  std::array<std::uint32_t, wire::kSlots> call_bytes_{};
  std::size_t bytes_in_flight_ = 0;
  Duration last_wait_{};            // For a batch or a call.
  std::uint32_t busy_clients_ = 0;  // As of the last response.
};

}  // namespace

std::unique_ptr<ClientState> make_grpc_client_state(const ConnectOptions& options) {
  return std::make_unique<GrpcClientState>(options);
}

}  // namespace gantry::detail

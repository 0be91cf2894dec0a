#include "server/frontend/relay.h"

#include "common/messages.h"

namespace gantry::frontend {
namespace {

// A client that does not read its responses is not read from either.
constexpr std::size_t kMaxBacklog = 8;
// A turn of the loop makes system calls, so a lone busy client's ring is watched for this long between two
// turns.
constexpr Duration kWatchInATurn = std::chrono::microseconds(10);

}  // namespace

Relay::Relay(supervisor::Supervisor& supervisor, supervisor::Identity identity, Stream& stream,
             TickAlarm::KeepPolling keep_polling)
    : supervisor_(supervisor),
      identity_(std::move(identity)),
      stream_(stream),
      hello_timer_(supervisor.services().loop),
      linger_(supervisor.services().settings.spin, !supervisor.services().settings.spin_is_given) {
  const supervisor::Settings& settings = supervisor.services().settings;
  if (!settings.spin_is_given && settings.spin != Duration())
    alarm_.emplace(supervisor.services().loop, std::move(keep_polling));
  // A stream that has not been admitted counts against no limit, so it may not stay.
  hello_timer_.after(settings.keepalive, [this] {
    end({Code::kDeadlineExceeded, "the client sent no hello in time (gantryd --keepalive-ms)"});
  });
  stream_.read();
}

Relay::~Relay() {
  set_busy(false);
  if (client_ != nullptr) client_->close();
}

void Relay::on_request(v1::AttachRequest request) {
  GANTRY_CHECK(!waiting_);  // The stream is read only once the last request has been taken.
  waiting_ = std::move(request);
  waiting_since_ = Clock::now();
  const TimePoint idle_since = std::exchange(last_active_, waiting_since_);
  const bool foreseen =
      alarm_ && batches_ && !batches_->in_flight() && alarm_->note_request(idle_since, waiting_since_);
  linger_.note_gap(waiting_since_ - idle_since, foreseen);
  advance();
}

void Relay::on_last_request() {
  last_request_seen_ = true;
  advance();
}

void Relay::advance() {
  if (ended_) return;
  while (batches_ && stream_.backlog() < kMaxBacklog) {
    auto response = batches_->next_response();
    if (!response) break;
    response->mutable_finished()->set_busy_clients(
        std::max(supervisor_.services().busy_relays, batches_->ring().busy_clients()));
    stream_.write(std::move(*response));
    last_active_ = Clock::now();
  }
  if (waiting_ && !asked_ && stream_.backlog() < kMaxBacklog) take_request();
  if (last_request_seen_ && !asked_ && !(batches_ && batches_->in_flight())) return end({});
  if (!ended_ && batches_) keep_watch();
}

void Relay::take_request() {
  if ((waiting_->has_submit() || waiting_->has_call()) && batches_) {
    if (!batches_->try_submit(*waiting_, waiting_since_)) return;
    waiting_.reset();
    return stream_.read();
  }
  // A write waits for the batches in flight, since it could overwrite outputs that have yet to be sent.
  if (waiting_->has_write_buffer() && batches_ && batches_->in_flight()) return;

  v1::AttachRequest request = *std::exchange(waiting_, std::nullopt);
  asked_ = {request.id(), request.create_buffer().size()};
  if (client_ != nullptr) {
    if (request.has_free_buffer()) batches_->remove_host_buffer(request.free_buffer().handle());
    return client_->handle(std::move(request));
  }
  const auto client = supervisor_.admit(identity_, request, true, *this);
  if (!client.ok()) return end(client.status());
  client_ = *client;
  hello_timer_.cancel();
}

// Has advance() called again: at the loop's next turn while it spins, and after that when the doorbell rings.
void Relay::keep_watch() {
  if (spinning_) return;
  const auto resume = [this, alive = std::weak_ptr(alive_)](bool Relay::* flag) {
    return [this, alive, flag] {
      if (alive.expired()) return;
      this->*flag = false;
      if (busy_ && supervisor_.services().busy_relays == 1) watch_ring();
      advance();
    };
  };
  loop::EventLoop& loop = supervisor_.services().loop;
  set_busy(Clock::now() - last_active_ <
           (batches_->in_flight() ? supervisor_.services().settings.spin : linger_.time()));
  if (!busy_) {
    if (alarm_ && !batches_->in_flight()) alarm_->set();
    // With a full backlog, on_written() comes first.
    if (!batches_->in_flight() || stream_.backlog() >= kMaxBacklog) return;
    batches_->ring().announce_sleep();
    if (!batches_->has_response()) {
      if (!std::exchange(listening_, true)) doorbell_->when_readable(resume(&Relay::listening_));
      return;
    }
  }
  spinning_ = true;
  loop.post(resume(&Relay::spinning_));
}

void Relay::watch_ring() const {
  for (const TimePoint end = Clock::now() + kWatchInATurn;
       batches_->in_flight() && !batches_->has_response() && Clock::now() < end;)
    relax();
}

void Relay::set_busy(bool busy) {
  std::uint32_t& count = supervisor_.services().busy_relays;
  if (std::exchange(busy_, busy) != busy) busy ? ++count : --count;
}

void Relay::respond(v1::AttachResponse response, const SharedDescriptors& descriptors) {
  GANTRY_CHECK(asked_.has_value());
  if (!asked_->failure.ok()) {
    set_error(response, asked_->failure);
  } else if (response.has_exported()) {
    response.clear_exported();
    set_error(response, {Code::kFailedPrecondition, "a buffer can be mapped only over shared memory"});
  } else if (const Status status = adopt(response, descriptors); !status.ok()) {
    if (!response.has_buffer()) return end(status);
    asked_->failure = status;
    v1::AttachRequest undo;
    *undo.mutable_free_buffer() = response.buffer();
    return client_->handle(std::move(undo));
  }
  if (response.has_welcome()) response.mutable_welcome()->set_kept_batches(wire::kKeptBatches);
  response.set_id(std::exchange(asked_, std::nullopt)->id);
  stream_.write(std::move(response));
  stream_.read();
}

// Maps what a shared-memory client would map for itself.
Status Relay::adopt(const v1::AttachResponse& response, const SharedDescriptors& descriptors) {
  if (descriptors.empty()) return {};
  if (response.has_buffer()) {
    auto memory = Mapping::map(descriptors[0].get(), asked_->buffer_size, Mapping::Access::kReadWrite,
                               response.buffer().offset());
    GANTRY_TRY(memory);
    batches_->add_host_buffer(response.buffer().handle(), std::move(memory).value());
    return {};
  }
  auto doorbell = duplicate(descriptors[2].get());
  GANTRY_TRY(doorbell);
  auto ring =
      wire::RingProducer::open(descriptors[0].get(), descriptors[1].get(), std::move(doorbell).value());
  GANTRY_TRY(ring);
  batches_.emplace(std::move(ring).value());
  doorbell_.emplace(supervisor_.services().loop, batches_->ring().descriptor());
  return {};
}

void Relay::dropped(const Status& reason) {
  client_ = nullptr;
  while (auto response = batches_ ? batches_->next_response() : std::nullopt)
    stream_.write(std::move(*response));
  end(reason);
}

void Relay::end(const Status& status) {
  ended_ = true;
  alarm_.reset();
  if (client_ != nullptr) std::exchange(client_, nullptr)->close();
  stream_.finish(status);
}

}  // namespace gantry::frontend

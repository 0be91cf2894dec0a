// The shared-memory transport: requests on the daemon's Unix socket, and batches and calls in the rings.
#include <sys/socket.h>

#include "client/src/client_state.h"
#include "common/messages.h"
#include "common/report_format.h"
#include "common/ring_producer.h"
#include "common/runtime_dir.h"
#include "common/unix_socket.h"

namespace gantry::detail {
namespace {

Status daemon_gone() { return {Code::kUnavailable, "the connection to the daemon is lost"}; }

class ShmClientState final : public ClientState {
 public:
  using ClientState::ClientState;

 private:
  Status link() override {
    const auto folder = RuntimeDir::find(options().runtime_dir);
    GANTRY_TRY(folder);
    GANTRY_TRY(move_into(socket_, dial_unix_socket(folder->shm_socket())));
    closed_in_children_ = close_in_children(socket_.get());
    Descriptors descriptors;
    GANTRY_TRY(greet(&descriptors));
    if (descriptors.empty()) return descriptors_lost("this process");
    if (descriptors.size() != 3) return error(Code::kInternal, "the daemon sent no rings");
    return move_into(ring_, wire::RingProducer::open(descriptors[0].get(), descriptors[1].get(),
                                                     std::move(descriptors[2])));
  }

  int transport_descriptor() override { return ring_->descriptor(); }

  Result<v1::AttachResponse> exchange(const v1::AttachRequest& request, Descriptors* descriptors) override {
    GANTRY_TRY(writer_.push(request));
    v1::AttachResponse response;
    Descriptors unwanted;
    while (true) {
      const Result<bool> sent = writer_.flush(socket_.get());
      const Result<bool> answered =
          reader_.read(socket_.get(), response, descriptors != nullptr ? *descriptors : unwanted);
      if (!answered.ok())
        return answered.status().code() == Code::kUnavailable ? daemon_gone() : answered.status();
      if (*answered)
        return is_farewell(response) ? Result<v1::AttachResponse>(error_in(response)) : std::move(response);
      GANTRY_TRY(sent);
      // The request may wait for batches that in turn wait for room for their replies.
      std::array<pollfd, 2> wanted{
          {{socket_.get(), static_cast<short>(*sent ? POLLIN : POLLIN | POLLOUT), 0}, {-1, POLLIN, 0}}};
      if (done() < submitted() && ring_->announce_sleep()) {
        wanted[1].fd = ring_->descriptor();
        collect();
      }
      poll_until(wanted, TimePoint::max());
    }
  }

  bool hung_up() const {
    pollfd doorbell{ring_ ? ring_->descriptor() : -1, POLLRDHUP, 0};
    return poll(&doorbell, 1, 0) == 1;
  }

  // A daemon that drops a client hangs up the doorbell, and then says why.
  bool is_farewell(const v1::AttachResponse& response) const {
    return error_in(response).code() == Code::kUnavailable && hung_up();
  }

  void look_for_loss() override {
    if (!hung_up()) return;
    collect();
    lose(daemon_gone());
  }

  TimePoint daemon_seen() const override { return ring_->alive_at(); }
  std::uint32_t busy_clients() const override { return ring_->busy_clients(); }

  Status send(std::span<const std::byte> items, std::uint32_t flags, TimePoint deadline) override {
    return push(
        [&] { return ring_->try_submit(items, flags, seen_abort(), done(), deadline, last_submit()); });
  }

  Status send_call(const wire::CallRequest& request) override {
    return push([&] { return ring_->try_call(request, done(), last_submit()); });
  }

  // Repeats an attempt to put an entry in the ring, until there is room for it.
  template <typename Attempt>
  Status push(Attempt attempt) {
    collect();
    while (!attempt()) {
      advance(done() + 1, TimePoint::max());
      GANTRY_TRY(connection());
    }
    return {};
  }

  void advance(std::uint64_t number, TimePoint deadline) override {
    if (collect() >= number) return;
    const TimePoint began = Clock::now();
    // A sleeper on the futex does not notice a daemon that dies, so it wakes this often to look.
    constexpr Duration kNap = std::chrono::milliseconds(100);
    // A worker that is awake has read a batch by this time.
    constexpr Duration kTakenAfter = std::chrono::microseconds(10);
    TimePoint nap_end = began + kNap;
    for (TimePoint now = began;; now = Clock::now()) {
      const std::uint32_t busy = busy_clients();
      const bool spins = now < deadline && patience().spins(now - began, busy);
      if (spins) {
        if (now - began > kTakenAfter) ring_->reclaim_lines();
        relax();
        ring_->fetch_answer();
      } else if (now >= deadline || !(is_call(number) || patience().in_a_crowd(busy))) {
        if (!sleep_on_doorbell(number, now, deadline)) return;
      } else if (now < nap_end) {
        ring_->sleep_until_done(number, std::min(deadline, nap_end));
      } else {
        look_for_loss();
        if (!connection().ok()) return;
        nap_end = now + kNap;
      }
      if (collect() >= number) return patience().note_wait((spins ? now : Clock::now()) - began);
    }
  }

  // Gives false if the wait is over. The doorbell is asked for even if the deadline has passed, so that the
  // client's descriptor becomes readable later.
  bool sleep_on_doorbell(std::uint64_t number, TimePoint now, TimePoint deadline) {
    const bool connected = ring_->announce_sleep();
    if (collect() >= number) return false;
    if (!connected) lose(daemon_gone());
    if (!connected || now >= deadline) return false;
    pollfd wanted{ring_->descriptor(), POLLIN, 0};
    poll_until({&wanted, 1}, deadline);
    return true;
  }

  // Brings done() up to date, and returns it. It reads replies even if no batch has ended, since those of a
  // dead worker may take the room that a retry needs.
  std::uint64_t collect() {
    const std::uint64_t number = ring_->done();
    while (auto reply = ring_->next_reply()) {
      if (v1::Findings found; reply->has_findings) {
        if (found.ParseFromString(reply->payload)) record_findings(reply->number, found);
        continue;
      }
      record(reply->number, reply->code == Code::kOk
                                ? Outcome{.report = wire::read_report(reply->payload)}
                                : Outcome{Status(reply->code, std::move(reply->payload))});
    }
    // The room of an answer is free once done() has passed it.
    for (std::uint64_t ended = done() + 1; ended <= number; ++ended) {
      if (is_call(ended)) deliver(ended, ring_->answer(ended));
    }
    set_done(number);
    return number;
  }

  Result<Mapping> map_host_buffer(const v1::BufferHandle& buffer, std::uint64_t size,
                                  const Descriptors& descriptors) override {
    if (descriptors.empty()) return descriptors_lost("this process");
    return Mapping::map(descriptors[0].get(), size, Mapping::Access::kReadWrite, buffer.offset());
  }

  void disconnect() override {
    // A child that was made by other means than fork() may hold a copy, which closing would leave connected.
    if (socket_.valid()) shutdown(socket_.get(), SHUT_RDWR);
    closed_in_children_.reset();
    socket_ = Descriptor();
    reader_ = FrameReader();
    writer_ = {};
    ring_.reset();
  }

  Descriptor socket_;
  std::shared_ptr<void> closed_in_children_;
  FrameReader reader_;
  FrameWriter writer_;
  std::optional<wire::RingProducer> ring_;
};

}  // namespace

std::unique_ptr<ClientState> make_shm_client_state(const ConnectOptions& options) {
  return std::make_unique<ShmClientState>(options);
}

}  // namespace gantry::detail

#include "bench/soak/checked_client.h"

#include <algorithm>
#include <set>
#include <thread>

#include "bench/soak/work.h"
#include "common/errors.h"

namespace gantry::soak {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxInFlight = 6;
constexpr milliseconds kTimeLimit{300};
constexpr std::uint32_t kOverrunMs = 2000;

class CheckedClient {
 public:
  CheckedClient(Client& client, Seat& seat)
      : client_(client), seat_(seat), random_(seat.role.seed), faults_left_(seat.role.faults) {}

  Status run() {
    GANTRY_TRY(take(client_.kernel(enter_spec()), enter_));
    GANTRY_TRY(take(client_.kernel(step_spec(salt_)), step_));
    GANTRY_TRY(take(client_.buffer<Word>(kMaxInFlight), runs_));
    for (auto& buffer : buffers_) GANTRY_TRY(replace(buffer));
    while (!seat_.leave) {
      GANTRY_TRY(play_round());
      ++seat_.counts[kRounds];
      std::this_thread::sleep_for(milliseconds(random_.below(2 * seat_.role.pause_ms + 1)));
    }
    return {};
  }

 private:
  using Runs = std::array<Word, kMaxInFlight>;

  template <typename T, typename Place>
  static Status take(Result<T> made, Place& place) {
    GANTRY_TRY(made);
    place = std::move(made).value();
    return {};
  }

  std::shared_ptr<ModelledBuffer>& any_buffer() { return buffers_[random_.below(buffers_.size())]; }

  Status replace(std::shared_ptr<ModelledBuffer>& old) {
    if (old) old->buffer.reset();
    old = std::make_shared<ModelledBuffer>();
    old->expected.resize(ModelledBuffer::kMinWords + random_.below(1024));
    // The large ones have a segment of their own, of which only the start is used.
    const std::size_t words = old->expected.size() + (random_.one_in(4) ? 1 << 18 : 0);
    GANTRY_TRY(random_.one_in(3) ? take(client_.host_buffer<Word>(old->expected.size()), old->buffer)
                                 : take(client_.buffer<Word>(words), old->buffer));
    return compare(*old);
  }

  Status play_round() {
    std::vector<Work> works(1 + random_.below(kMaxInFlight));
    std::vector<Ticket> tickets;
    const std::size_t faulty = faults_left_ > 0 ? random_.below(works.size()) : works.size();
    for (std::size_t i = 0; i < works.size(); ++i) {
      Work& work = works[i] = next_work(i);
      if (i == faulty) add_fault(work);
      tickets.push_back(
          client_.submit(work.batch(enter_, step_, runs_.view(i)), {.safe_to_retry = work.safe_to_retry()}));
      GANTRY_TRY(maybe_disturb());
    }
    std::vector<Status> outcomes;
    outcomes.reserve(tickets.size());
    for (Ticket& ticket : tickets) {
      outcomes.push_back(ticket.wait());
      if (outcomes.back().code() != Code::kAborted) GANTRY_TRY(outcomes.back());
    }
    return check(works, outcomes);
  }

  // Often the one that had this place before, or nearly, since the worker has shorter ways for those.
  Work next_work(std::size_t place) {
    Work& last = last_works_[place];
    if (!last.target || !last.target->buffer || !last.source->buffer || random_.one_in(3)) {
      const auto target = any_buffer();
      last = Work::choose(random_, target, any_buffer(), salt_);
    }
    last.salt = salt_;
    if (random_.one_in(2)) ++last.amount;
    return last;
  }

  void add_fault(Work& work) {
    --faults_left_;
    work.trap = seat_.role.fault == Fault::kTrap;
    if (!work.trap) work.sleep_ms = kOverrunMs;
  }

  Status maybe_disturb() {
    if (random_.one_in(40)) {
      ++seat_.counts[kBuffers];
      GANTRY_TRY(replace(any_buffer()));
    }
    if (random_.one_in(200)) GANTRY_TRY(take(client_.kernel(enter_spec()), enter_));
    if (random_.one_in(100)) {
      ++seat_.counts[kReloads];
      salt_ ^= 1;
      GANTRY_TRY(client_.reload(step_, step_spec(salt_).code));
    }
    if (random_.one_in(2000)) {
      ++seat_.counts[kEvictions];
      GANTRY_TRY(client_.evict(step_));
    }
    return {};
  }

  Status check(const std::vector<Work>& works, const std::vector<Status>& outcomes) {
    Runs runs{};
    GANTRY_TRY(client_.read(runs_, runs));
    GANTRY_TRY(client_.write(runs_, Runs{}));
    bool behind_abort = false;
    std::set<const ModelledBuffer*> used;
    for (std::size_t i = 0; i < works.size(); ++i) {
      const Work& work = works[i];
      const bool ok = outcomes[i].ok();
      const Word most = behind_abort ? 0 : work.safe_to_retry() ? UINT32_MAX : 1;
      if (runs[i] > most || (ok && (runs[i] == 0 || work.trap))) {
        return error(Code::kDataLoss, "batch {} of the round{}{} ran {} times, and ended with {}", i,
                     behind_abort ? ", behind an abort," : "", work.trap ? ", which traps," : "", runs[i],
                     outcomes[i].to_string());
      }
      ++seat_.counts[ok ? kRight : behind_abort ? kHeldBack : kAborted];
      if (runs[i] > 1) ++seat_.counts[kRetried];
      if (ok) work.apply_to_model();
      if (!ok && !std::exchange(behind_abort, true)) GANTRY_TRY(restore(work));
      used.insert(work.target.get());
    }
    used.insert(any_buffer().get());
    for (const ModelledBuffer* buffer : used) GANTRY_TRY(compare(*buffer));
    return {};
  }

  // Only the words of a batch that may have partly run are in doubt.
  Status restore(const Work& work) {
    if (!work.target->buffer) return {};
    return client_.write(work.target->buffer->view(work.first),
                         std::span(work.target->expected).subspan(work.first, work.count));
  }

  Status compare(const ModelledBuffer& model) {
    if (!model.buffer) return {};
    std::vector<Word> found(model.expected.size());
    GANTRY_TRY(client_.read(*model.buffer, found));
    const auto [wrong, right] = std::ranges::mismatch(found, model.expected);
    if (wrong == found.end()) return {};
    return error(Code::kDataLoss, "word {} of a buffer is {}, and should be {}", wrong - found.begin(),
                 *wrong, *right);
  }

  Client& client_;
  Seat& seat_;
  Random random_;
  std::uint32_t faults_left_;
  Word salt_ = 0;
  Kernel enter_;
  Kernel step_;
  std::array<Work, kMaxInFlight> last_works_;
  Buffer<Word> runs_;  // How often each batch of the round has begun.
  std::array<std::shared_ptr<ModelledBuffer>, 4> buffers_;
};

}  // namespace

Status run_checked_client(const std::string& runtime_dir, Seat& seat) {
  const Role& role = seat.role;
  auto client = connect({.runtime_dir = runtime_dir,
                         .transport = role.grpc ? Transport::kGrpc : Transport::kSharedMemory,
                         .on_miss = role.fallback ? OnMiss::kFallback : OnMiss::kWait,
                         .batch_time_limit = role.fault == Fault::kOverrun ? kTimeLimit : milliseconds()});
  GANTRY_TRY(client);
  return CheckedClient(*client, seat).run();
}

}  // namespace gantry::soak

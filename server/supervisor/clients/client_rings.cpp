#include "server/supervisor/clients/client_rings.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/errors.h"
#include "server/limits/host_memory.h"

namespace gantry::supervisor {
namespace {

// A batch that is itself the fault would otherwise be retried for ever. A bystander gets many more tries.
constexpr int kMaxDeathsAlone = 3;
constexpr int kMaxDeaths = 16;

Result<Descriptor> reopen_for_reading(const Descriptor& memory) {
  Descriptor reader(open(fmt::format("/proc/self/fd/{}", memory.get()).c_str(), O_RDONLY | O_CLOEXEC));
  // The mode keeps its holder from reopening it for writing in the same way.
  if (!reader.valid() || fchmod(memory.get(), S_IRUSR) != 0) return system_error("share the reply ring");
  return reader;
}

}  // namespace

Result<ClientRings> ClientRings::create(limits::MappingBudget& mappings, SharedDescriptors& producer) {
  auto share = mappings.take(limits::MappingBudget::kForClient);
  GANTRY_TRY(share);
  GANTRY_TRY(limits::HostMemory::of_this_process().check_room(offsetof(wire::RequestArea, rows) +
                                                              sizeof(wire::ReplyArea)));
  auto requests = sealed_memory("gantry-requests", sizeof(wire::RequestArea));
  GANTRY_TRY(requests);
  auto replies = sealed_memory("gantry-replies", sizeof(wire::ReplyArea));
  GANTRY_TRY(replies);
  auto doorbell = socket_pair();
  GANTRY_TRY(doorbell);
  auto reader = reopen_for_reading(*replies);
  GANTRY_TRY(reader);
  // The last descriptor has the highest number.
  GANTRY_TRY(limits::check_room_to_keep(reader->get()));
  auto ring = wire::RingConsumer::open(requests->get(), replies->get(), std::move(doorbell->first));
  GANTRY_TRY(ring);
  ClientRings rings(std::move(requests).value(), std::move(replies).value(), std::move(ring).value(),
                    std::move(share).value());
  producer = {rings.requests_, SharedDescriptor(std::move(reader).value()),
              SharedDescriptor(std::move(doorbell->second))};
  return rings;
}

Duration ClientRings::running_for(TimePoint now) {
  const std::uint64_t oldest = in_flight() && !calling() ? ring_.done() + 1 : 0;
  if (oldest == 0 || oldest != running_.number) running_ = {oldest, now};
  return now - running_.since;
}

void ClientRings::hang_up() const {
  shutdown(ring_.doorbell().descriptor(), SHUT_RDWR);
  ring_.wake_producer();
}

bool ClientRings::recover(const std::string& cause, bool may_retry, bool alone) {
  running_ = {};
  if (!in_flight()) {
    // The worker may have died between the device's signal and its own wake-up call.
    ring_.wake_producer();
    return false;
  }
  const std::uint64_t oldest = ring_.done() + 1;
  const std::uint64_t started = std::min(ring_.state().started.load(), ring_.done() + wire::kSlots);
  if (retried_.number != oldest) retried_ = {oldest, 0, 0};
  ++retried_.deaths;
  if (alone) ++retried_.deaths_alone;
  const bool retry = may_retry &&
                     (ring_.flags(oldest) & (wire::kSafeToRetry | wire::kSpecialize | wire::kPrepare)) != 0 &&
                     retried_.deaths < kMaxDeaths && retried_.deaths_alone < kMaxDeathsAlone;

  // Blank replies take back what the dead worker had said of batches that will be taken again.
  for (std::uint64_t number = retry ? oldest : oldest + 1; number <= started; ++number)
    ring_.reply_briefly(number, {});
  // A batch that is retried has met its deadline, by starting the first time.
  if (retry) ring_.lift_deadline(oldest);
  if (!retry) {
    // The blank replies leave room for a long one.
    ring_.reply(oldest, error(Code::kAborted, "the batch may have partly run: {}", cause));
    ring_.state().aborted = oldest;
  }
  finish_through(retry ? oldest - 1 : oldest);
  return !retry;
}

bool ClientRings::recover_calls(const std::string& cause, bool faulted, bool alone) {
  const std::uint64_t oldest = ring_.done() + 1;
  const std::uint64_t last = std::min(started(), ring_.done() + wire::kSlots);
  if (retried_.number != oldest) retried_ = {oldest, 0, 0};
  const bool is_cause = faulted && alone && last == oldest && oldest <= last_suspect_;
  const bool fails = ++retried_.deaths >= kMaxDeaths || is_cause;

  if (faulted) last_suspect_ = std::max(last_suspect_, last);
  for (std::uint64_t number = oldest; number <= last; ++number) ring_.lift_deadline(number);
  if (is_cause) {
    ring_.reply(oldest,
                error(Code::kAborted, "a row of this call faults, also when it runs alone: {}", cause));
  } else if (fails) {
    ring_.reply_briefly(oldest,
                        error(Code::kAborted, "the call was given up after {} tries: {}", kMaxDeaths, cause));
  }
  finish_through(fails ? oldest : oldest - 1);
  return fails;
}

void ClientRings::drop_waiting(const std::string& cause) {
  std::uint64_t number = ring_.done();
  if (!ring_.can_take(number + 1)) return;
  for (bool any_batch = false; ring_.can_take(number + 1);) {
    const bool is_call = (ring_.flags(++number) & wire::kCall) != 0;
    // Later batches may need a batch's output, but never a call's.
    if (!is_call && !std::exchange(any_batch, true)) ring_.state().aborted = number;
    ring_.reply_briefly(number,
                        error(Code::kAborted, "the {} did not run: {}", is_call ? "call" : "batch", cause));
  }
  finish_through(number);
}

void ClientRings::finish_through(std::uint64_t number) {
  ring_.state().started = number;
  ring_.state().signals[wire::kDone] = number;
  ring_.wake_producer();
}

}  // namespace gantry::supervisor

#include "bench/soak/crowd.h"

#include <csignal>
#include <thread>

#include "common/errors.h"

namespace gantry::soak {

Status Crowd::start_all() {
  while (members_.size() < kSize) {
    auto memory = sealed_memory("gantry-seat", sizeof(Seat));
    GANTRY_TRY(memory);
    auto mapping = Mapping::map(memory->get(), sizeof(Seat));
    GANTRY_TRY(mapping);
    members_.push_back({std::move(memory).value(), std::move(mapping).value()});
  }
  for (Member& member : members_) GANTRY_TRY(start(member));
  return {};
}

Status Crowd::start(Member& member, std::uint32_t faults, Fault fault) {
  member.seat().role = {.seed = random_.bits(),
                        .grpc = (&member - members_.data()) % 2 == 1,
                        .fallback = random_.one_in(4),
                        .pause_ms = pause_ms_,
                        .faults = faults,
                        .fault = fault};
  member.seat().leave = false;
  auto process = Process::spawn({beside_this_program("gantry-soak"), "--client-of", runtime_dir_},
                                {.descriptors = {{member.memory.get(), kSeatDescriptor}}});
  GANTRY_TRY(process);
  member.process = std::move(process).value();
  member.last_progress = Clock::now();
  return {};
}

Status Crowd::replace_one(std::uint32_t faults, Fault fault) {
  Member& member = members_[random_.below(kSize)];
  // A client that hangs must not be saved by a kill.
  if (Clock::now() - member.last_progress > kPatience / 10) return {};
  member.process.kill(SIGKILL);
  while (member.process.running()) std::this_thread::yield();
  GANTRY_TRY(inspect(member));
  return start(member, faults, fault);
}

Status Crowd::inspect(Member& member) {
  const Seat& seat = member.seat();
  const auto name = [&] {
    return fmt::format("the {} client with seed {}", seat.role.grpc ? "gRPC" : "shared-memory",
                       seat.role.seed);
  };
  if (member.process.running()) {
    if (std::exchange(member.rounds, seat.counts[kRounds]) != member.rounds)
      member.last_progress = Clock::now();
    if (Clock::now() - member.last_progress < kPatience) return {};
    return error(Code::kDeadlineExceeded, "{} has finished no round in {} s", name(), kPatience.count());
  }
  const int status = member.process.wait();
  if (status == 128 + SIGKILL) {
    ++killed_;
  } else if (status == kDisconnected) {
    ++disconnected_;
  } else if (status != 0) {
    return error(Code::kDataLoss, "{} {}", name(), describe_exit(status));
  }
  return {};
}

Status Crowd::watch() {
  for (Member& member : members_) {
    GANTRY_TRY(inspect(member));
    if (member.process.pid() == 0) GANTRY_TRY(start(member));
  }
  return {};
}

Status Crowd::dismiss() {
  for (const Member& member : members_) member.seat().leave = true;
  for (Member& member : members_) {
    for (; member.process.pid() != 0; std::this_thread::sleep_for(std::chrono::milliseconds(5)))
      GANTRY_TRY(inspect(member));
  }
  return {};
}

std::uint64_t Crowd::total(Count count) const {
  std::uint64_t sum = 0;
  for (const Member& member : members_) sum += member.seat().counts[count];
  return sum;
}

}  // namespace gantry::soak

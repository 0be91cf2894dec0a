// The soak's client processes, half on each transport. One thread uses it.
#pragma once

#include <string>
#include <vector>

#include "bench/soak/random.h"
#include "bench/soak/seat.h"
#include "common/clock.h"
#include "common/descriptor.h"
#include "common/process.h"

namespace gantry::soak {

// Only a hang takes this long.
inline constexpr std::chrono::seconds kPatience{90};

class Crowd {
 public:
  static constexpr std::size_t kSize = 16;

  Crowd(std::string runtime_dir, std::uint32_t pause_ms, Random& random)
      : runtime_dir_(std::move(runtime_dir)), pause_ms_(pause_ms), random_(random) {}

  Status start_all();
  // Kills one client, wherever it is in its work, and starts another that commits `faults` faults.
  Status replace_one(std::uint32_t faults = 0, Fault fault = Fault::kTrap);
  // Fails if a client has failed or hangs. Replaces those that have lost their connection.
  Status watch();
  // Has each finish its round and exit.
  Status dismiss();

  std::uint64_t total(Count count) const;
  std::uint64_t killed() const { return killed_; }
  std::uint64_t disconnected() const { return disconnected_; }

 private:
  struct Member {
    Descriptor memory;
    Mapping mapping;
    Process process{};
    std::uint64_t rounds = 0;
    TimePoint last_progress{};

    Seat& seat() const { return *mapping.as<Seat>(); }
  };

  Status start(Member& member, std::uint32_t faults = 0, Fault fault = Fault::kTrap);
  // Reaps it if it has ended.
  Status inspect(Member& member);

  std::string runtime_dir_;
  std::uint32_t pause_ms_;
  Random& random_;
  std::vector<Member> members_;
  std::uint64_t killed_ = 0;
  std::uint64_t disconnected_ = 0;
};

}  // namespace gantry::soak

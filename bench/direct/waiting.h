// The ways in which a baseline can wait for the GPU. Each is the fastest somewhere, so scenarios try several.
#pragma once

#include <sched.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "common/clock.h"
#include "gantry/status.h"

namespace gantry::bench {

enum class Wait : std::uint8_t {
  kInDriver,  // It synchronizes with the stream, and the driver spins.
  kSpinning,  // It spins on pinned memory that the GPU writes.
  kYielding,  // As kSpinning, but it yields its CPU after each look.
  kBlocking,  // It sleeps in the driver.
};

constexpr std::string_view to_string(Wait wait) {
  constexpr std::array<std::string_view, 4> kNames{"synchronizing", "spinning", "yielding", "blocking"};
  return kNames[static_cast<std::size_t>(wait)];
}

// A thread that has a CPU to itself gains nothing by giving it up.
inline constexpr std::array kBusyWaits{Wait::kInDriver, Wait::kSpinning};
inline constexpr std::array kAllWaits{Wait::kInDriver, Wait::kSpinning, Wait::kYielding, Wait::kBlocking};

// What a waiting thread does between two looks at memory.
inline void pause_for(Wait wait) { wait == Wait::kYielding ? static_cast<void>(sched_yield()) : relax(); }

// Looks until the condition holds. After a fault it never does, so two seconds give DEADLINE_EXCEEDED.
template <typename Condition>
Status watch_until(Condition ended, Wait wait) {
  const TimePoint overdue = Clock::now() + std::chrono::seconds(2);
  for (unsigned looks = 1; !ended(); ++looks) {
    if (looks % 1024 == 0 && Clock::now() > overdue && !ended())
      return {Code::kDeadlineExceeded, "the baseline's work has not ended in 2 s"};
    pause_for(wait);
  }
  return {};
}

}  // namespace gantry::bench

// The memory that the soak shares with one client process, and with those that take its place in turn.
// The soak writes the role before it starts the process, and only that process writes the counts.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace gantry::soak {

enum class Fault : std::uint8_t { kTrap, kOverrun };

struct Role {
  std::uint64_t seed = 0;
  bool grpc = false;
  bool fallback = false;
  std::uint32_t pause_ms = 0;
  // It commits the fault this many times, and then behaves.
  std::uint32_t faults = 0;
  Fault fault = Fault::kTrap;
};

enum Count : std::uint8_t { kRounds, kRight, kAborted, kHeldBack, kRetried, kReloads, kEvictions, kBuffers };
inline constexpr std::array<std::string_view, 8> kCountNames{
    "rounds checked",  "batches that ran", "batches aborted",     "batches behind an abort",
    "batches retried", "reloads",          "evictions by handle", "buffers replaced"};

struct Seat {
  Role role;
  std::atomic<bool> leave;
  std::array<std::atomic<std::uint64_t>, kCountNames.size()> counts;
};

// A client process finds its seat here.
inline constexpr int kSeatDescriptor = 3;
// The exit status of one that has lost its connection.
inline constexpr int kDisconnected = 3;

}  // namespace gantry::soak

// Runs a launch on the calling thread, one block after another.
//
// A fiber runs the block's threads in order, each to its end. Only when one has to wait, at a barrier or for
// its warp, does another fiber take over, so a kernel that never synchronizes uses one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "server/compile/host/include/gantry_host/abi.h"
#include "server/device/host/fibers.h"
#include "server/device/op.h"

namespace gantry::device::host {

// Reads the host device's clock, which kernels and streams share. Any thread may call it.
long long nanoseconds_now();

// A stream's thread owns it, and alone uses it.
class GridRunner : gantry_host::Block {
 public:
  GridRunner();

  // Returns when the whole grid has run. A trap, or a wait that can never end, is a kernel fault.
  void run(const gantry_host::Kernel& kernel, const Op& op);

 private:
  static constexpr unsigned kMaxThreads = 1024;
  static constexpr unsigned kLanes = gantry_host::kWarpSize;

  // The state of a thread that waits.
  struct Waiter {
    Fibers::Fiber* fiber = nullptr;
    unsigned key = 0;  // The mask of an exchange, or the site of a converge.
    unsigned source_lane = 0;
    std::uint64_t value = 0;
    gantry_host::Exchanged result{};
  };

  // Each field is a set of lanes, one bit for each.
  struct Warp {
    unsigned live = 0;  // These have not exited, and perhaps not started.
    unsigned at_barrier = 0;
    unsigned exchanging = 0;
    unsigned converging = 0;
  };

  Fibers::Fiber* run_threads();
  void start_block();
  void exit_thread();
  const gantry_host::Exchanged& wait();
  Fibers::Fiber* next_fiber();
  void wake(unsigned warp, unsigned lanes);

  unsigned wait_for_block(bool vote);
  void release_barrier();
  gantry_host::Exchanged wait_for_warp(unsigned mask, std::uint64_t value, unsigned source_lane);
  void try_exchange(unsigned warp, unsigned mask);
  unsigned wait_for_site(unsigned site);
  void release_sites();
  [[noreturn]] void fault(std::string_view cause) const;

  const gantry_host::Kernel* kernel_ = nullptr;
  unsigned threads_ = 0;
  unsigned started_ = 0;
  unsigned live_ = 0;
  unsigned running_ = 0;
  gantry_host::Index next_thread_{};
  unsigned at_barrier_ = 0;
  unsigned votes_ = 0;
  // The last barrier's votes stay valid until the next barrier is released, which takes every thread that
  // could read them.
  unsigned last_votes_ = 0;
  std::array<Warp, kMaxThreads / kLanes> warps_{};
  std::array<Waiter, kMaxThreads> waiters_{};
  // A ring of the threads whose wait has ended.
  std::array<unsigned, kMaxThreads> ready_{};
  unsigned ready_begin_ = 0;
  unsigned ready_end_ = 0;
  Fibers fibers_;
};

}  // namespace gantry::device::host

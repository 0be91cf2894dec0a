#include "server/device/host/grid_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <thread>
#include <utility>

#include "server/device/host/faults.h"

namespace gantry::device::host {
namespace {

using gantry_host::Index;

// Steps to the next index, and gives false when it wraps around.
bool advance(Index& index, const Index& size) {
  if (++index.x < size.x) return true;
  index.x = 0;
  if (++index.y < size.y) return true;
  index.y = 0;
  return ++index.z < size.z;
}

template <typename Visit>
void for_lanes(unsigned lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

}  // namespace

long long nanoseconds_now() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

GridRunner::GridRunner() : Block{}, fibers_([this] { return run_threads(); }) {
  barrier = [](Block* block, bool vote) { return static_cast<GridRunner*>(block)->wait_for_block(vote); };
  exchange = [](Block* block, unsigned mask, unsigned long long value, unsigned source_lane) {
    return static_cast<GridRunner*>(block)->wait_for_warp(mask, value, source_lane);
  };
  converge = [](Block* block, unsigned site) { return static_cast<GridRunner*>(block)->wait_for_site(site); };
  trap = [](Block* block) { static_cast<GridRunner*>(block)->fault("a thread called __trap()"); };
  nanoseconds = nanoseconds_now;
  sleep = [](unsigned time) { std::this_thread::sleep_for(std::chrono::nanoseconds(time)); };
}

void GridRunner::run(const gantry_host::Kernel& kernel, const Op& op) {
  const Geometry& geometry = op.geometry;
  kernel_ = &kernel;
  index = {};
  size = {geometry.block.x, geometry.block.y, geometry.block.z};
  grid = {geometry.grid.x, geometry.grid.y, geometry.grid.z};
  params = op.params.data();
  param_offsets = op.param_offsets.data();
  threads_ = size.x * size.y * size.z;
  start_block();
  fibers_.switch_to(next_fiber());
}

void GridRunner::start_block() {
  started_ = 0;
  live_ = threads_;
  next_thread_ = {};
  for (unsigned first = 0; first < threads_; first += kLanes) {
    warps_[first / kLanes].live = ~0U >> (kLanes - std::min(kLanes, threads_ - first));
  }
}

Fibers::Fiber* GridRunner::run_threads() {
  while (started_ < threads_ && ready_begin_ == ready_end_) {
    const Index thread = next_thread_;
    advance(next_thread_, size);
    running_ = started_++;
    kernel_->run_thread(this, &thread);
    exit_thread();
    if (live_ == 0 && advance(index, grid)) start_block();
  }
  return live_ == 0 ? fibers_.home() : next_fiber();
}

void GridRunner::exit_thread() {
  const unsigned warp = running_ / kLanes;
  warps_[warp].live &= ~(1U << running_ % kLanes);
  for_lanes(warps_[warp].exchanging,
            [&](unsigned lane) { try_exchange(warp, waiters_[warp * kLanes + lane].key); });
  --live_;
  if (live_ != 0 && live_ == at_barrier_) release_barrier();
}

const gantry_host::Exchanged& GridRunner::wait() {
  Waiter& waiter = waiters_[running_];
  waiter.fiber = fibers_.current();
  fibers_.switch_to(next_fiber());
  return waiter.result;
}

// Waking comes before starting, so that a kernel with only shuffles needs a warp's worth of fibers.
Fibers::Fiber* GridRunner::next_fiber() {
  if (ready_begin_ == ready_end_) {
    if (started_ < threads_) {
      Fibers::Fiber* fiber = fibers_.take_idle();
      if (fiber == nullptr) fault("there is no memory for a thread's stack (see vm.max_map_count)");
      return fiber;
    }
    release_sites();
    if (ready_begin_ == ready_end_) {
      fault(
          "its threads wait for each other for ever; a lane named in a mask never reaches that *_sync call");
    }
  }
  running_ = ready_[ready_begin_++ % kMaxThreads];
  return waiters_[running_].fiber;
}

void GridRunner::wake(unsigned warp, unsigned lanes) {
  for_lanes(lanes, [&](unsigned lane) { ready_[ready_end_++ % kMaxThreads] = warp * kLanes + lane; });
}

unsigned GridRunner::wait_for_block(bool vote) {
  warps_[running_ / kLanes].at_barrier |= 1U << running_ % kLanes;
  votes_ += vote ? 1 : 0;
  if (++at_barrier_ == live_) release_barrier();
  wait();
  return last_votes_;
}

void GridRunner::release_barrier() {
  at_barrier_ = 0;
  last_votes_ = std::exchange(votes_, 0);
  for (unsigned warp = 0; warp * kLanes < threads_; ++warp)
    wake(warp, std::exchange(warps_[warp].at_barrier, 0));
}

gantry_host::Exchanged GridRunner::wait_for_warp(unsigned mask, std::uint64_t value, unsigned source_lane) {
  const unsigned bit = 1U << running_ % kLanes;
  if ((mask & bit) == 0) return {};
  Waiter& waiter = waiters_[running_];
  waiter.key = mask;
  waiter.value = value;
  waiter.source_lane = source_lane % kLanes;
  warps_[running_ / kLanes].exchanging |= bit;
  try_exchange(running_ / kLanes, mask);
  return wait();
}

void GridRunner::try_exchange(unsigned warp, unsigned mask) {
  Warp& lanes = warps_[warp];
  const unsigned group = mask & lanes.live;
  if ((group & ~lanes.exchanging) != 0) return;
  Waiter* waiters = &waiters_[warp * kLanes];
  bool agreed = true;
  unsigned ballot = 0;
  for_lanes(group, [&](unsigned lane) {
    agreed &= (waiters[lane].key & lanes.live) == group;
    ballot |= (waiters[lane].value != 0 ? 1U : 0U) << lane;
  });
  if (!agreed) return;
  for_lanes(group, [&](unsigned lane) {
    const unsigned source = waiters[lane].source_lane;
    waiters[lane].result = {(group >> source & 1) != 0 ? waiters[source].value : 0, ballot};
  });
  lanes.exchanging &= ~group;
  wake(warp, group);
}

unsigned GridRunner::wait_for_site(unsigned site) {
  waiters_[running_].key = site;
  warps_[running_ / kLanes].converging |= 1U << running_ % kLanes;
  return wait().ballot;
}

void GridRunner::release_sites() {
  for (unsigned warp = 0; warp * kLanes < threads_; ++warp) {
    const unsigned waiting = std::exchange(warps_[warp].converging, 0);
    Waiter* waiters = &waiters_[warp * kLanes];
    for_lanes(waiting, [&](unsigned lane) {
      waiters[lane].result = {};
      for_lanes(waiting, [&](unsigned other) {
        if (waiters[other].key == waiters[lane].key) waiters[lane].result.ballot |= 1U << other;
      });
    });
    wake(warp, waiting);
  }
}

void GridRunner::fault(std::string_view cause) const {
  std::fflush(stdout);
  std::fputs(
      fmt::format("kernel fault in block ({}, {}, {}): {}\n", index.x, index.y, index.z, cause).c_str(),
      stderr);
  fail_kernel(cause);
}

}  // namespace gantry::device::host

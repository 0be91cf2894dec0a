// How long a kernel fault holds up the clients beside it.
#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>
#include <thread>

#include "bench/scenarios/scenarios.h"
#include "client/src/internals.h"
#include "client/src/local_daemon.h"
#include "common/clock.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kClients = 8;
constexpr int kBuffersEach = 25;
constexpr int kVariants = 50;
constexpr int kRounds = 5;

// Every fifth buffer is too large to share a slab.
std::vector<int> contents_of(int client, int buffer) {
  std::vector<int> values(buffer % 5 == 0 ? 256 << 10 : 16 << 10);
  std::iota(values.begin(), values.end(), (client * kBuffersEach + buffer) << 20);
  return values;
}

// Its batch needs its share of the variants, and leaves its buffers as they were.
struct Bystander {
  Client client;
  int index;
  Kernel kernel{};
  std::vector<Buffer<int>> buffers{};
  Batch batch{};

  Status set_up() {
    auto defined =
        client.kernel({.code = "__global__ void put(int* x, int value) { x[SLOT] = value + SLOT; }",
                       .entry = "put",
                       .params = {"ptr x", "i32 value", "const i32 SLOT"}});
    GANTRY_TRY(defined);
    kernel = std::move(defined).value();
    for (int i = 0; i < kBuffersEach; ++i) {
      const std::vector<int> values = contents_of(index, i);
      auto buffer = client.buffer<int>(values.size());
      GANTRY_TRY(buffer);
      GANTRY_TRY(client.write(*buffer, values));
      if (const int slot = index + i * kClients; slot < kVariants)
        batch.launch(kernel, *buffer, values[0], slot);
      buffers.push_back(std::move(buffer).value());
    }
    return client.submit(batch).wait();
  }

  // Gives the end of the first successful batch that was submitted after the fault was known.
  Result<TimePoint> keep_busy(const std::atomic<bool>& faulted) {
    while (true) {
      const bool is_new = faulted;
      const Status status = client.submit(batch).wait();
      if (status.ok() && is_new) return Clock::now();
      if (status.code() != Code::kAborted) GANTRY_TRY(status);
    }
  }

  Status check_buffers() {
    for (int i = 0; i < kBuffersEach; ++i) {
      std::vector<int> found(buffers[i].size());
      GANTRY_TRY(client.read(buffers[i], found));
      if (found != contents_of(index, i)) return {Code::kDataLoss, "a buffer changed in a recovery"};
    }
    return {};
  }
};

Result<double> time_one_fault(std::vector<Bystander>& bystanders, Client& culprit, const Batch& trap) {
  GANTRY_TRY(culprit.specialize(trap).wait());
  std::atomic<bool> faulted = false;
  std::vector<std::future<Result<TimePoint>>> resumed;
  resumed.reserve(bystanders.size());
  for (Bystander& bystander : bystanders)
    resumed.push_back(std::async(std::launch::async, [&] { return bystander.keep_busy(faulted); }));
  std::this_thread::sleep_for(100ms);

  const TimePoint start = Clock::now();
  const Status fault = culprit.submit(trap).wait();
  faulted = true;
  if (fault.code() != Code::kAborted) return error(Code::kInternal, "the trap gave {}", fault.to_string());
  TimePoint end = start;
  for (auto& future : resumed) {
    const Result<TimePoint> time = future.get();
    GANTRY_TRY(time);
    end = std::max(end, *time);
  }
  return std::chrono::duration<double, std::milli>(end - start).count();
}

Result<std::vector<double>> time_faults(const detail::LocalDaemon& daemon,
                                        std::vector<Bystander>& bystanders) {
  auto culprit = connect(daemon.options());
  GANTRY_TRY(culprit);
  const auto kernel = culprit->kernel({.code = "__global__ void trap() { __trap(); }", .entry = "trap"});
  GANTRY_TRY(kernel);
  Batch trap;
  trap.launch(*kernel);
  GANTRY_TRY(culprit->specialize(trap).wait());

  const auto before = await_standby(daemon);
  GANTRY_TRY(before);
  std::vector<double> times;
  for (int round = 1; round <= kRounds; ++round) {
    const auto time = time_one_fault(bystanders, *culprit, trap);
    GANTRY_TRY(time);
    times.push_back(*time);
    const auto after = await_standby(daemon);
    GANTRY_TRY(after);
    if (after->compiles() != before->compiles() || after->variants() != kVariants + 1 ||
        std::cmp_not_equal(after->worker_restarts(), round)) {
      return error(Code::kInternal, "{} faults took {} restarts and {} compiles, and left {} variants", round,
                   after->worker_restarts(), after->compiles() - before->compiles(), after->variants());
    }
  }
  return times;
}

}  // namespace

Result<v1::GetStatusResponse> await_standby(const detail::LocalDaemon& daemon) {
  for (const TimePoint end = Clock::now() + 60s; Clock::now() < end; std::this_thread::sleep_for(20ms)) {
    auto status = detail::get_status(daemon.options());
    if (!status.ok() || status->standby_ready()) return status;
  }
  return error(Code::kDeadlineExceeded, "no standby became ready");
}

Status run_recovery(const Bench& bench) {
  // Each fault is to be a first one, and a disk cache would hide a variant that was lost.
  const auto daemon =
      detail::LocalDaemon::start(bench.shm.device().kind, {"--probation-ms", "1", "--no-disk-cache"});
  GANTRY_TRY(daemon);
  std::vector<Bystander> bystanders;
  for (int i = 0; i < kClients; ++i) {
    auto client = connect(daemon->options());
    GANTRY_TRY(client);
    bystanders.push_back({std::move(client).value(), i});
    GANTRY_TRY(bystanders.back().set_up());
  }
  auto times = time_faults(*daemon, bystanders);
  if (!times.ok()) return error(times.status().code(), "{}\n{}", times.status().message(), daemon->log());
  for (Bystander& bystander : bystanders) GANTRY_TRY(bystander.check_buffers());

  std::ranges::sort(*times);
  bench.report.add_figure(
      "recovery_ms", (*times)[kRounds / 2],
      fmt::format("from a trap until {} busy clients have each run a new batch", kClients));
  bench.report.add_figure("recovery_worst_ms", times->back(), fmt::format("the worst of {} faults", kRounds));
  return {};
}

}  // namespace gantry::bench

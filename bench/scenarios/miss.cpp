// A launch whose variant is not loaded: compiled for the first time, and then read from the disk cache.
#include "bench/scenarios/scenarios.h"
#include "common/clock.h"

namespace gantry::bench {
namespace {

constexpr int kMisses = 9;

constexpr std::string_view kMarkCode = R"(
__global__ void mark(int* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = VALUE;
})";

Result<Timing> time_misses(Client& client, const Kernel& kernel, Resolution expected) {
  const auto x = client.buffer<int>(1);
  GANTRY_TRY(x);
  Samples samples;
  for (int value = 1; value <= kMisses; ++value) {
    Batch batch;
    batch.launch(kernel, *x, 1, value);
    const TimePoint start = Clock::now();
    const auto elapsed = [&] {
      return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    };
    Ticket ticket = client.submit(batch, {.report = true});
    samples.issue.push_back(elapsed());
    GANTRY_TRY(ticket.wait());
    samples.total.push_back(elapsed());

    int written = 0;
    GANTRY_TRY(client.read(*x, std::span(&written, 1)));
    const Resolution resolved = ticket.report().launches.at(0).resolved;
    if (written != value || resolved != expected) {
      return error(Code::kDataLoss, "miss/{}: variant {} resolved as {} and wrote {}", to_string(expected),
                   value, to_string(resolved), written);
    }
  }
  return samples.summary(fmt::format("miss/{}", to_string(expected)));
}

}  // namespace

Status run_miss(const Bench& bench) {
  const auto kernel = bench.shm.kernel(
      {.code = std::string(kMarkCode), .entry = "mark", .params = {"ptr x", "i32 n", "const i32 VALUE"}});
  GANTRY_TRY(kernel);
  for (const Resolution resolution : {Resolution::kCompiled, Resolution::kDisk}) {
    const auto timing = time_misses(bench.shm, *kernel, resolution);
    GANTRY_TRY(timing);
    bench.report.add_timings({*timing});
    GANTRY_TRY(bench.shm.evict(*kernel));
  }
  bench.report.add_ratio("disk_speedup", "miss/compiled", "miss/disk");
  return {};
}

}  // namespace gantry::bench

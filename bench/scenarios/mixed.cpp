// Many client processes that each run the example's forward pass at mixed sizes, as fast as they can. A short
// pass can wait behind a long one when their streams share a hardware queue, and CUDA_DEVICE_MAX_CONNECTIONS,
// which the daemon inherits from the benchmark, sets how many queues there are.
#include "bench/calls/served_model.h"

namespace gantry::bench {

Status run_mixed(const Bench& bench) {
  using namespace std::chrono_literals;
  const auto questions = questions_file(bench);
  GANTRY_TRY(questions);
  Tenants clients(bench,
                  Peer::in_role("tenant", {"mixed", "shm", bench.daemon.options().runtime_dir, *questions}),
                  bench.daemon.process().pid());
  const std::size_t count = bench.direct != nullptr ? 48 : 2;
  GANTRY_TRY(clients.report("mixed/shm", {.tenants = count, .warm_up = 100ms, .length = bench.span(700ms)}));
  const Timing& timing = bench.report["mixed/shm"];
  const char* queues = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  bench.report.add_figure("mixed_per_second", timing.per_second(),
                          fmt::format("passes, by {} processes; CUDA_DEVICE_MAX_CONNECTIONS is {}", count,
                                      queues != nullptr ? queues : "left to the daemon"));
  bench.report.add_figure("mixed_p99_us", timing.p99_us, "of those passes");
  return {};
}

}  // namespace gantry::bench

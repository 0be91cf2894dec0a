// What other clients' worst habits do to one that runs the chain at a fixed rate.
#include <list>
#include <thread>

#include "bench/paced.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

Status time_beside(const Bench& bench, const std::string& name, const std::function<Status()>& neighbours,
                   bool high_priority = false) {
  ConnectOptions options = bench.daemon.options();
  options.high_priority = high_priority;
  const auto chain = chain_through(options, {}, name);
  GANTRY_TRY(chain);
  GANTRY_TRY(warm_up(*chain));
  Paced paced(*chain, bench.period());
  GANTRY_TRY(within(name, neighbours()));
  const auto timing = paced.finish("beside/" + name);
  GANTRY_TRY(timing);
  bench.report.add_timings({*timing});
  return {};
}

// One client runs a long kernel, and a second needs a new variant meanwhile.
Status time_beside_a_long_kernel(const Bench& bench) {
  auto second = connect(bench.daemon.options());
  GANTRY_TRY(second);
  const auto nap =
      bench.shm.kernel({.code = "__global__ void nap(int ms) { while (ms-- > 0) __nanosleep(1000000); }",
                        .entry = "nap",
                        .params = {"i32 ms"}});
  GANTRY_TRY(nap);
  const auto fresh = second->kernel({.code = "__global__ void fresh() {}", .entry = "fresh"});
  GANTRY_TRY(fresh);
  Batch long_batch;
  long_batch.launch(*nap, bench.span(std::chrono::seconds(2)) / std::chrono::milliseconds(1));
  GANTRY_TRY(bench.shm.specialize(long_batch).wait());
  Batch missing;
  missing.launch(*fresh);
  return time_beside(bench, "long_kernel", [&]() -> Status {
    Ticket running = bench.shm.submit(long_batch);
    const TimePoint start = Clock::now();
    GANTRY_TRY(second->submit(missing).wait());
    bench.report.add_figure("load_wait_ms",
                            std::chrono::duration<double, std::milli>(Clock::now() - start).count(),
                            "a miss beside a 2 s kernel");
    return running.wait();
  });
}

Status pin_and_unpin(const Bench& bench) {
  GANTRY_TRY(bench.shm.host_buffer<std::byte>(64 << 20));
  // A free is answered before its memory is unpinned.
  std::this_thread::sleep_for(bench.span(std::chrono::milliseconds(300)));
  return {};
}

// Each keeps its ring full until the end.
Status flood(const std::vector<Contender>& flooders, TimePoint end) {
  std::list<std::future<Status>> outcomes;
  for (const Contender& flooder : flooders) {
    outcomes.push_back(std::async(std::launch::async, [&]() -> Status {
      GANTRY_TRY(flooder.prepare(0));
      do {
        GANTRY_TRY(flooder.issue(0));
      } while (Clock::now() < end);
      GANTRY_TRY(flooder.wait());
      return flooder.check(0);
    }));
  }
  for (auto& outcome : outcomes) GANTRY_TRY(outcome.get());
  return {};
}

}  // namespace

Status run_neighbours(const Bench& bench) {
  GANTRY_TRY(time_beside_a_long_kernel(bench));
  GANTRY_TRY(time_beside(bench, "host_buffer", [&] { return pin_and_unpin(bench); }));

  std::vector<Contender> flooders;
  while (flooders.size() < (bench.direct != nullptr ? 4 : 1)) {
    const auto flooder = chain_through(bench.daemon.options(), {.launches = bench.quick ? 1U : 48U}, "flood");
    GANTRY_TRY(flooder);
    flooders.push_back(*flooder);
  }
  const auto floods = [&] {
    return flood(flooders, Clock::now() + bench.span(std::chrono::milliseconds(400)));
  };
  GANTRY_TRY(time_beside(bench, "floods", floods));
  return time_beside(bench, "floods/high_priority", floods, true);
}

}  // namespace gantry::bench

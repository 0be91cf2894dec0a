// What a trace, `gantry top` and checking cost the chain.
#include <future>
#include <thread>

#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"
#include "client/src/internals.h"

namespace gantry::bench {

Status run_inspect(const Bench& bench) {
  using namespace std::chrono_literals;
  auto plain = bench.start_daemon();
  GANTRY_TRY(plain);
  auto watched = bench.start_daemon();
  GANTRY_TRY(watched);
  const ConnectOptions where = watched->options();
  // Both end with the daemon. The second asks a hundred times as often as `gantry top`.
  auto tracing =
      std::async(std::launch::async, [&] { return detail::call_trace(where, 60s, [](const auto&) {}); });
  auto asking = std::async(std::launch::async, [&] {
    while (detail::get_activity(where).ok()) std::this_thread::sleep_for(10ms);
  });

  const Status raced = bench.finely().race(
      {chain_through(*plain, {}, "inspect/off"), chain_through(*watched, {}, "inspect/on")});
  const bool traced_throughout = tracing.wait_for(0s) == std::future_status::timeout;
  watched->stop();
  asking.wait();
  GANTRY_TRY(raced);
  if (!traced_throughout)
    return error(Code::kAborted, "the trace ended early: {}", tracing.get().to_string());
  bench.report.add_ratio("traced_vs_plain", "inspect/on", "inspect/off");

  ConnectOptions checked = plain->options();
  checked.check = true;
  return bench.race({chain_through(checked, {}, "inspect/checked")});
}

}  // namespace gantry::bench

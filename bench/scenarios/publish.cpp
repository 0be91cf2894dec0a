// The chain at a fixed rate, for a client whose 256 MiB of weights are replaced again and again.
#include <thread>

#include "bench/paced.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"

namespace gantry::bench {

Status run_publish(const Bench& bench) {
  const std::uint64_t swaps = bench.quick ? 1 : 4;
  std::vector<std::uint8_t> bytes((bench.quick ? 1 : 256) << 20);
  const std::array<TensorData, 1> weights{
      {{"w", ScalarType::kU8, {std::ssize(bytes)}, std::as_bytes(std::span(bytes))}}};
  GANTRY_TRY(bench.shm.publish("weights", weights));
  auto client = connect(bench.daemon.options());
  GANTRY_TRY(client);
  const auto published = client->open("weights");
  GANTRY_TRY(published);
  const auto chain = chain_through(*client, {}, "swap");
  GANTRY_TRY(chain);
  GANTRY_TRY(warm_up(*chain));

  Paced paced(*chain, bench.period() / 2);
  const TimePoint start = Clock::now();
  for (std::uint64_t swap = 1; swap <= swaps; ++swap) {
    bytes.back() = swap;
    GANTRY_TRY(bench.shm.publish("weights", weights));
  }
  const std::chrono::duration<double, std::milli> took = Clock::now() - start;
  // The last old copy is freed a moment later.
  std::this_thread::sleep_for(bench.span(std::chrono::milliseconds(100)));
  const auto timing = paced.finish("beside/swaps");
  GANTRY_TRY(timing);

  std::array<std::uint8_t, 1> last{};
  GANTRY_TRY(client->read({BufferView(*published).handle, bytes.size() - 1, 1}, last));
  if (last[0] != swaps) return {Code::kDataLoss, "the client does not see the last weights"};
  bench.report.add_timings({*timing});
  bench.report.add_figure("swap_p999_us", timing->p999_us, "of beside/swaps");
  bench.report.add_figure("swap_ms", took.count() / static_cast<double>(swaps),
                          "to publish 256 MiB from memory");
  return bench.shm.unpublish("weights");
}

}  // namespace gantry::bench

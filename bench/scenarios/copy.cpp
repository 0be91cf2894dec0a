// A large copy from host memory to the device and back, which the daemon runs as a kernel.
#include <numeric>
#include <optional>

#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

constexpr std::size_t kCopiedWords = 4 << 20;
constexpr std::size_t kCopiedBytes = kCopiedWords * sizeof(int);

// The first half of the host's words goes to the second by way of the device.
template <typename Batch>
Contender round_trip(const std::string& name, Batch& batch, BufferView host, int* words, BufferView device) {
  batch.copy({host.handle, 0, kCopiedBytes}, device);
  batch.copy(device, {host.handle, kCopiedBytes, kCopiedBytes});
  Contender contender;
  contender.cases = {name};
  contender.prepare = [words](std::size_t) {
    std::iota(words, words + kCopiedWords, words[0] + 1);
    return Status();
  };
  contender.check = [words](std::size_t) {
    return std::equal(words, words + kCopiedWords, words + kCopiedWords)
               ? Status()
               : Status(Code::kDataLoss, "a wrong copy");
  };
  return contender;
}

}  // namespace

Status run_copy(const Bench& bench) {
  if (bench.direct == nullptr) return {};
  const auto host = bench.shm.host_buffer<int>(2 * kCopiedWords);
  GANTRY_TRY(host);
  const auto device = bench.shm.buffer<int>(kCopiedWords);
  GANTRY_TRY(device);
  Batch batch;
  std::optional<Ticket> ticket;
  Contender through = round_trip("copy/shm", batch, *host, host->span().data(), *device);
  through.issue = [&](std::size_t) { return ticket = bench.shm.submit(batch), Status(); };
  through.wait = [&] { return ticket->wait(); };

  const auto pinned = bench.direct->allocate_pinned(2 * kCopiedBytes);
  GANTRY_TRY(pinned);
  const auto memory = bench.direct->allocate(kCopiedBytes);
  GANTRY_TRY(memory);
  Recording recording;
  Contender driver =
      round_trip("copy/driver", recording, *pinned, reinterpret_cast<int*>(address_of(*pinned)), *memory);
  const auto program = bench.direct->prepare(recording, Launcher::kLoop);
  GANTRY_TRY(program);
  driver.issue = [&](std::size_t) { return (*program)->issue(); };
  driver.wait = [&] { return bench.direct->synchronize(); };

  GANTRY_TRY(bench.race({through, driver}));
  bench.report.add_ratio("copy_vs_driver", "copy/shm", "copy/driver");
  return {};
}

}  // namespace gantry::bench

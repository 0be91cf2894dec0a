// A large copy from host memory to the device and back, which the daemon runs as a kernel.
#include <numeric>
#include <optional>

#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

constexpr std::size_t kCopiedWords = 4 << 20;
constexpr std::size_t kCopiedBytes = kCopiedWords * sizeof(int);

// The first half of the host's words goes to the second by way of the device.
template <typename Copy>
void add_round_trip(BufferView host, BufferView device, Copy copy) {
  copy(BufferView{host.handle, 0, kCopiedBytes}, device);
  copy(device, BufferView{host.handle, kCopiedBytes, kCopiedBytes});
}

// All but the timed part.
Contender round_trip(const std::string& name, int* words) {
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
  add_round_trip(*host, *device, [&](BufferView from, BufferView to) { batch.copy(from, to); });
  Contender through = round_trip("copy/shm", host->span().data());
  through.issue = [&](std::size_t) { return ticket = bench.shm.submit(batch), Status(); };
  through.wait = [&] { return ticket->wait(); };

  const auto pinned = bench.direct->allocate_pinned(2 * kCopiedBytes);
  GANTRY_TRY(pinned);
  const auto memory = bench.direct->allocate(kCopiedBytes);
  GANTRY_TRY(memory);
  const auto in_process = [&](const std::string& name, bool by_kernel, Launcher launcher,
                              Wait wait) -> Result<Contender> {
    Recording recording;
    add_round_trip(*pinned, *memory, [&](BufferView from, BufferView to) {
      by_kernel ? recording.copy_by_kernel(from, to) : recording.copy(from, to);
    });
    std::shared_ptr<Program> program;
    GANTRY_TRY(move_into(program, bench.direct->prepare(recording, launcher)));
    Contender contender = round_trip(name, reinterpret_cast<int*>(address_of(*pinned)));
    contender.issue = [program](std::size_t) { return program->issue(); };
    contender.wait = [&bench, wait] { return bench.direct->wait(wait); };
    return contender;
  };

  GANTRY_TRY(bench.race({through, in_process("copy/driver", false, Launcher::kLoop, Wait::kInDriver),
                         in_process("copy/kernel", true, Launcher::kGraph, Wait::kSpinning)}));
  Report& report = bench.report;
  report.add_ratio("copy_vs_driver", "copy/shm", "copy/driver");
  report.add_ratio(
      "copy_vs_best", "copy/shm",
      report["copy/kernel"].median_us < report["copy/driver"].median_us ? "copy/kernel" : "copy/driver");
  return {};
}

}  // namespace gantry::bench

// What the batcher costs a request, with a model that only copies its inputs to its outputs.
#include "gantry/batcher.h"

#include <array>
#include <ctime>
#include <future>

#include "bench/scenarios/scenarios.h"

namespace gantry::bench {
namespace {

// About the size of the example's position.
using EchoRow = std::array<std::uint64_t, 6>;
using EchoBatcher = Batcher<EchoRow, EchoRow>;

constexpr int kCallers = 4;
constexpr int kBurst = 256;

struct EchoModel final : BatchModel {
  void add(Batch& batch, std::size_t /*rung*/, BufferView inputs, BufferView outputs) override {
    batch.copy(inputs, outputs);
  }
};

Result<EchoBatcher> start_echo(const ConnectOptions& options) {
  return EchoBatcher::start({.connect = options}, [](Client&) { return std::make_unique<EchoModel>(); });
}

// Hands in a burst of requests, waits for their answers, and so on. False if one is wrong.
bool call_in_bursts(EchoBatcher& batcher, std::uint64_t caller, TimePoint end) {
  bool right = true;
  std::uint64_t sent = 0;
  do {
    auto answered = std::make_shared<std::promise<void>>();
    auto all = answered->get_future();
    for (int i = 1; i <= kBurst; ++i) {
      const EchoRow row{caller, ++sent};
      batcher.submit(row,
                     [&right, row, last = i == kBurst ? answered : nullptr](const Answer<EchoRow>& answer) {
                       if (!answer.status.ok() || answer.output != row) right = false;
                       if (last) last->set_value();
                     });
    }
    all.wait();
  } while (Clock::now() < end);
  return right;
}

// Nothing spins, so that CPU time is all work.
Status time_bursts(const Bench& bench) {
  ConnectOptions options = bench.daemon.options();
  options.spin = std::chrono::microseconds(0);
  auto batcher = start_echo(options);
  GANTRY_TRY(batcher);
  const TimePoint end = Clock::now() + bench.span(std::chrono::milliseconds(300));
  const std::clock_t before = std::clock();
  std::vector<std::future<bool>> callers;
  callers.reserve(kCallers);
  for (int i = 0; i < kCallers; ++i)
    callers.push_back(std::async(std::launch::async, call_in_bursts, std::ref(*batcher), i, end));
  for (auto& caller : callers) {
    if (!caller.get()) return {Code::kDataLoss, "a request got a wrong answer"};
  }
  const double seconds = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
  bench.report.add_figure("batcher_ns", seconds * 1e9 / static_cast<double>(batcher->counts().requests),
                          fmt::format("CPU time for a request, of {} callers and the batcher", kCallers));
  return {};
}

// One request at a time, beside a client that submits the same batch itself.
Status time_lone_calls(const Bench& bench) {
  auto batcher = start_echo(bench.daemon.options());
  GANTRY_TRY(batcher);
  const auto rows = bench.shm.host_buffer<EchoRow>(2);
  GANTRY_TRY(rows);
  Batch copy;
  copy.copy(rows->view(0, 1), rows->view(1, 1));
  EchoRow& input = rows->span()[0];
  EchoRow& output = rows->span()[1];

  Contender plain{
      .cases = {"batcher/none"},
      .prepare = [&](std::size_t) { return ++input[0], Status(); },
      .issue = [&](std::size_t) { return bench.shm.submit(copy, {.safe_to_retry = true}).wait(); },
      .wait = [] { return Status(); },
      .check =
          [&](std::size_t) { return output == input ? Status() : Status(Code::kDataLoss, "wrong copy"); }};
  Contender batched = plain;
  batched.cases = {"batcher/call"};
  batched.issue = [&](std::size_t) {
    const auto answer = batcher->call(input);
    output = answer.output;
    return answer.status;
  };
  GANTRY_TRY(bench.race({plain, batched}));
  bench.report.add_figure("batcher_alone_us",
                          bench.report["batcher/call"].median_us - bench.report["batcher/none"].median_us,
                          "batcher/call - batcher/none");
  return {};
}

}  // namespace

Status run_batcher(const Bench& bench) {
  GANTRY_TRY(time_bursts(bench));
  return time_lone_calls(bench);
}

}  // namespace gantry::bench

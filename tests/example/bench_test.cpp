#include <nlohmann/json.hpp>
#include <thread>

#include "bench/calls/questions.h"
#include "bench/direct/pass_way.h"
#include "bench/measure.h"
#include "bench/spread.h"
#include "bench/tenants/orders.h"
#include "common/files.h"
#include "common/process.h"
#include "tests/support/status_matchers.h"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;

constexpr Schedule kOnceARound{.rounds = 2, .warm_up = {}, .block = {}};

// Writes down what is asked of it.
Contender logging(const std::vector<std::string>& cases, std::string& log) {
  const auto nothing = [](auto...) { return Status(); };
  return {.cases = cases,
          .prepare = nothing,
          .issue =
              [cases, &log](std::size_t i) {
                log += cases[i];
                return Status();
              },
          .wait = nothing,
          .check =
              [&log](std::size_t) {
                log += '?';
                return Status();
              }};
}

TEST(Measure, ContendersTakeTurnsAndEveryCaseIsChecked) {
  std::string log;
  const auto timings = must(measure(std::vector{logging({"a", "b"}, log), logging({"x"}, log)}, kOnceARound));
  EXPECT_EQ(log, "a?b?ab?x?x?a?b?ab?x?x?");
  ASSERT_EQ(timings.size(), 3);
  EXPECT_EQ(timings[1].name, "b");
  EXPECT_EQ(timings[1].samples, 2);
}

TEST(Measure, AWrongResultGivesNoTimes) {
  std::string log;
  Contender wrong = logging({"chain"}, log);
  wrong.check = [](std::size_t) { return Status(Code::kDataLoss, "wrong sum"); };
  EXPECT_THAT(measure({&wrong, 1}, kOnceARound), FailsWith(Code::kDataLoss, "chain: wrong sum"));
}

TEST(Measure, ATrialFindsTheFastestContender) {
  std::string log;
  Contender slow = logging({"slow"}, log);
  slow.wait = [] { return std::this_thread::sleep_for(1ms), Status(); };
  EXPECT_EQ(must(find_fastest(std::vector{slow, logging({"fast"}, log), slow})), 1);
}

// The medians alone, 22 and 30, would put the first timing ahead.
TEST(Measure, APairedRatioIgnoresDriftAndOneDisturbedRound) {
  const Timing timing{.name = "a", .launcher_blocks = {11, 22, 44}};
  const Timing over{.name = "b", .launcher_blocks = {30, 20, 40}};
  EXPECT_DOUBLE_EQ(paired_launcher_ratio(timing, over), 1.1);
}

TEST(Spread, GivesTheMedianAndRangeOrTheMeanAndItsInterval) {
  const Spread range = median_and_range({9, 1, 4, 2});
  EXPECT_THAT((std::array{range.value, range.low, range.high}), testing::ElementsAre(3, 1, 9));
  const Spread interval = mean_and_interval({1, 2, 3, 4, 5});
  EXPECT_EQ(interval.value, 3);
  EXPECT_NEAR(interval.low, 1.037, 0.001);
  EXPECT_NEAR(interval.high, 4.963, 0.001);
}

TEST(DueTimes, ALateCallMovesNoTickButDelaysAClosedLoop) {
  const TimePoint begin(1s);
  DueTimes ticks({.arrivals = Arrivals::kTicks, .gap = 10ms, .begin = begin});
  EXPECT_EQ(ticks.next({}), begin);
  EXPECT_EQ(ticks.next(begin + 25ms), begin + 10ms);
  DueTimes loop({.begin = begin});
  EXPECT_EQ(loop.next({}), begin);
  EXPECT_EQ(loop.next(begin + 25ms), begin + 25ms);
}

TEST(DueTimes, PoissonArrivalsHaveTheirRateAndDependOnlyOnTheSeed) {
  const auto arrival = [](std::uint32_t seed, int number) {
    DueTimes arrivals({.arrivals = Arrivals::kPoisson, .gap = 1ms, .seed = seed});
    while (--number > 0) arrivals.next({});
    return std::chrono::duration<double>(arrivals.next({}).time_since_epoch()).count();
  };
  EXPECT_NEAR(arrival(1, 10'000), 10, 0.4);
  EXPECT_EQ(arrival(1, 1), 0);
  EXPECT_EQ(arrival(1, 2), arrival(1, 2));
  EXPECT_NE(arrival(1, 2), arrival(2, 2));
}

TEST(AwaitedOutputs, ArriveOnlyWhenEveryOneIsWritten) {
  std::vector<float> outputs(2 * std::size_t{example::kOutputs}, 1);
  AwaitedOutputs awaited;
  awaited.expect({reinterpret_cast<std::uintptr_t>(outputs.data())}, 2);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_FALSE(awaited.arrived());
    outputs[i * 3 % outputs.size()] = 0;
  }
  EXPECT_TRUE(awaited.arrived());
}

// Otherwise a caller that got another's row could pass the benchmark's check.
TEST(Questions, TakeTheRightAnswerAndNoOtherPositionsAnswer) {
  const auto folder = must(TemporaryFolder::create());
  const example::Checker checker(example::Weights::seeded(1), 1, 8);
  ASSERT_OK(Questions::save(checker, folder.path() / "questions"));
  Questions questions = must(Questions::load(folder.path() / "questions", 1));
  for (int round = 0; round < 20; ++round) {
    questions.deal(1);
    EXPECT_THAT(questions.check(), FailsWith(Code::kDataLoss, "row 0 of 1"));
    for (std::size_t i = 0; i < checker.pool().size(); ++i) {
      example::Evaluation& answer = questions.evaluations()[0];
      std::copy_n(checker.expected()[i].begin(), example::kColumns, answer.policy.begin());
      answer.value = static_cast<float>(checker.expected()[i].back());
      EXPECT_EQ(questions.check().ok(), checker.pool()[i] == questions.positions()[0]);
    }
  }
}

TEST(Bench, OnTheHostDeviceItPrintsTheRowsThatNeedNoGpu) {
  const auto folder = must(TemporaryFolder::create());
  const auto output = folder.path() / "report.json";
  auto bench = must(Process::spawn({"sh", "-c", R"("$0" --json --quick --device host >"$1")",
                                    beside_this_program("gantry-bench"), output}));
  ASSERT_EQ(bench.wait(), 0);
  const auto report = nlohmann::json::parse(must(read_file(output)));
  EXPECT_EQ(report.at("device").at("kind"), "host");
  EXPECT_FALSE(report.contains("chain_speedup"));
  EXPECT_FALSE(report.contains("not_measured"));
  for (const char* key : {"alternating_vs_single",
                          "site_hit_ns",
                          "miss_max_us",
                          "no_miss_max_us",
                          "after_idle_us",
                          "launches_480_worker_ns",
                          "variants_10_ns",
                          "clients_6_ns",
                          "recovery_ms",
                          "batcher_ns",
                          "game_1_shm",
                          "game_pooled_shm",
                          "replica_ms",
                          "traced_vs_plain",
                          "game_1_model",
                          "size_1_us",
                          "pooled_2_per_second",
                          "pooled_2x8_per_second",
                          "model_swap_max_us",
                          "crowd_2_per_second",
                          "mixed_per_second",
                          "infer_peak_per_second",
                          "tuned_vs_best",
                          "tuning_stored_seconds"}) {
    EXPECT_GT(report.at(key), 0) << key;
  }
  for (const char* key :
       {"tenants_shm_per_second", "grpc_vs_echo", "idle_cpu_percent", "clients_6_kib", "caller_host_kib"})
    EXPECT_TRUE(report.at(key).is_number()) << key;
  for (const char* name :
       {"chain/shm", "chain/grpc", "patched/shm", "single/shm", "forward/1/shm", "forward/1/grpc",
        "matmul/1/library", "echo/blocking", "echo/spinning", "beside/floods", "model/shm", "model/grpc",
        "poisson/2/10", "poisson/2/90", "infer/1"}) {
    const auto& time = report.at("times").at(name);
    EXPECT_GT(time.at("median_us"), 0) << name;
    EXPECT_GE(time.at("p99_us"), time.at("median_us")) << name;
  }
  for (const char* name : {"tick/shm", "tick/model/shm", "sparse/shm", "crowd/2/shm", "mixed/shm"}) {
    const auto& time = report.at("times").at(name);
    EXPECT_GT(time.at("median_us"), 0) << name;
    EXPECT_GT(time.at("per_second"), 0) << name;
    EXPECT_TRUE(time.at("daemon_cpus").is_number() && time.at("client_cpus").is_number()) << name;
  }
  for (const std::string key :
       {"alternating_vs_single", "idle_cpu_percent", "game_1_shm", "grpc_vs_spinning_echo"}) {
    EXPECT_LE(report.at(key + "_low"), report.at(key)) << key;
    EXPECT_GE(report.at(key + "_high"), report.at(key)) << key;
  }
}

}  // namespace
}  // namespace gantry::bench

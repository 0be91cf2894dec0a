// The real `gantry load`, against a real daemon.
#include <fcntl.h>
#include <fmt/core.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "common/descriptor.h"
#include "tests/support/daemon_fixture.h"

namespace gantry::testing {

std::span<const EmbeddedFile> example_job_files();

namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

class LoadTest : public DaemonTest {
 protected:
  std::string path(std::string_view name) const { return folder_.path() / name; }
  std::string output(std::string_view name) const { return must(read_file(path(name))); }
  nlohmann::json results() const { return nlohmann::json::parse(output("out")); }

  std::string job(const std::string& steps) {
    EXPECT_OK(write_file(path("job.json"), R"job({"kernels": {"nap": {"params": ["i32 ms"], "code":
      "__global__ void nap(int ms) { for (int i = 0; i < ms; ++i) __nanosleep(1000000); }"}},
      "steps": [)job" + steps + "]}"));
    return path("job.json");
  }
  std::string naps(int ms) { return job(fmt::format(R"({{"launch": "nap", "args": {{"ms": {}}}}})", ms)); }

  // In a process group of its own, as a shell would.
  Process begin(const std::string& file, Words flags) {
    const auto create = [&](const char* name) {
      return Descriptor(open(path(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    };
    const Descriptor out = create("out");
    const Descriptor errors = create("errors");
    flags.insert(flags.begin(),
                 {beside_this_program("gantry"), "load", file, "--runtime-dir", options().runtime_dir,
                  "--transport", GetParam().transport == Transport::kGrpc ? "grpc" : "shm"});
    return must(
        Process::spawn(flags, {.descriptors = {{out.get(), 1}, {errors.get(), 2}}, .own_group = true}));
  }
  int load(const std::string& file, const Words& flags) { return begin(file, flags).wait(); }

  // Gives it once its progress line counts some batches.
  Process begin_endless() {
    Process process = begin(naps(1), {"--clients=3", "--warmup=0", "--duration=1h", "--json"});
    EXPECT_TRUE(eventually(
        [&] { return ::testing::Value(output("errors"), ContainsRegex("/3600 s, [1-9][0-9,]* batches")); }));
    return process;
  }
  static void expect_end(Process& process, int exit_status) {
    const pid_t group = process.pid();
    EXPECT_EQ(process.wait(), exit_status);
    EXPECT_EQ(kill(-group, 0), -1) << "a client process is left";
  }

 private:
  TemporaryFolder folder_ = must(TemporaryFolder::create());
};

class Load : public LoadTest {};
INSTANTIATE_TEST_SUITE_P(, Load, every_setting(), ::testing::PrintToStringParamName());
class LoadOverShm : public LoadTest {};
INSTANTIATE_TEST_SUITE_P(, LoadOverShm, each_device(), ::testing::PrintToStringParamName());

TEST_P(Load, TheExampleSendsWhatIsDueInTheProportionsOfItsWeights) {
  for (const auto& [name, text] : example_job_files()) ASSERT_OK(write_file(path(name), text));
  ASSERT_EQ(load(path("mix.json"), {"--clients=3", "--rate=400", "--warmup=10ms", "--duration=500ms",
                                    "--json", "--html", path("report.html")}),
            0)
      << output("errors");
  const auto json = results();
  const int done = json["done"];
  EXPECT_EQ(done + json["unsent"].get<int>(), 200);
  EXPECT_EQ(json["hit"]["done"], done);
  EXPECT_EQ(json["failed"], 0);
  const auto done_of = [&](int step) { return json["steps"][step]["done"].get<int>(); };
  EXPECT_EQ(json["resolutions"]["site"], 2 * done_of(0) + 4 * done_of(1) + done_of(2));
  EXPECT_NEAR(done_of(0), 0.8 * done, 25);
  EXPECT_THAT(output("report.html"), AllOf(HasSubstr("<svg"), HasSubstr("<td>large</td>")));
}

TEST_P(Load, CtrlCGivesTheResultsSoFarAndLeavesNoProcess) {
  Process process = begin_endless();
  EXPECT_EQ(status().clients(), 3);
  process.kill(SIGINT);
  expect_end(process, 130);
  EXPECT_EQ(results()["complete"], false);
  EXPECT_GT(results()["done"], 0);
  EXPECT_TRUE(eventually([&] { return status().clients() == 0; }));
}

TEST_P(Load, TheDaemonsEndEndsTheTest) {
  Process process = begin_endless();
  EXPECT_EQ(daemon().stop(), 0);
  expect_end(process, 1);
  EXPECT_EQ(results()["error"], "UNAVAILABLE");
  EXPECT_GT(results()["done"], 0);
}

TEST_P(LoadOverShm, ClientsDoNotOutliveAKilledCommand) {
  Process process = begin_endless();
  kill(process.pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return status().clients() == 0; }));
}

// A device can only be slower than this test reckons, which raises every latency.
TEST_P(LoadOverShm, LatencyCountsFromWhenABatchWasDueNotFromWhenItCouldBeSent) {
  // An eviction blocks its client until the batch before it has ended, so that it sends late.
  const std::string file = job(R"({"launch": "nap", "args": {"ms": 20}}, {"evict": "nap", "weight": 1})");
  ASSERT_EQ(load(file, {"--rate=4000", "--warmup=0", "--duration=10ms", "--json"}), 0) << output("errors");
  const auto json = results();
  if (json["done"] < 2) GTEST_SKIP() << "the machine is too busy to send two batches";
  const double least_us = 1000 * (20 * json["done"].get<double>() - 10);
  EXPECT_GE(json["latency_us"]["max"], on_gpu() ? least_us / 4 : least_us);
  EXPECT_GT(json["miss"]["done"], 0);
  EXPECT_GE(json["resolutions"]["compiled"], 1);
}

TEST_P(LoadOverShm, BatchesThatAClientCannotSendAreCounted) {
  ASSERT_EQ(load(naps(1), {"--rate=1e7", "--warmup=1ms", "--duration=10ms", "--json", "--p99=1h"}), 1);
  EXPECT_EQ(results()["done"].get<int>() + results()["unsent"].get<int>(), 100'000);
  EXPECT_THAT(output("errors"), HasSubstr("the rate was not kept up"));
}

TEST_P(LoadOverShm, FailedBatchesAreCountedAndShownBesideTheOthers) {
  const std::string file = job(R"({"launch": "nap", "args": {"ms": 0}, "name": "good"},
                                  {"launch": "nap", "args": {"ms": 0}, "block": [2048], "name": "bad"})");
  Process process = begin(file, {"--warmup=0", "--duration=1h"});
  EXPECT_TRUE(eventually([&] {
    return ::testing::Value(output("errors"), ContainsRegex("[1-9][0-9,]* batches.* [1-9][0-9]* failed"));
  }));
  process.kill(SIGTERM);
  expect_end(process, 143);
  EXPECT_THAT(output("out"),
              AllOf(ContainsRegex("\ngood +[1-9][0-9,]* +0 "), ContainsRegex("\nbad +0 +[1-9]"),
                    ContainsRegex("\nbad: [0-9,]+ failed with INVALID_ARGUMENT: .*2048")));

  EXPECT_EQ(load(file, {}), 1);
  EXPECT_THAT(output("errors"), ContainsRegex("steps.1.: .*2048"));
  EXPECT_EQ(output("out"), "");
}

// Gives how many of a step's batches failed with that code.
int errors_of(const nlohmann::json& step, const std::string& code) {
  for (const auto& error : step["errors"]) {
    if (error["error"] == code) return error["count"];
  }
  return 0;
}

TEST_P(Load, DroppedBatchesAreCountedAndLaterOnesStillRun) {
  const std::string file = job(R"({"launch": "nap", "args": {"ms": 0}, "weight": 20},
                                  {"batch": [{"launch": "nap", "args": {"ms": 0}}], "start_within_us": 0})");
  Process process = begin(file, {"--warmup=10ms", "--duration=1h", "--depth=4", "--json"});
  EXPECT_TRUE(eventually([&] {
    return ::testing::Value(output("errors"), ContainsRegex("[1-9][0-9,]{2,} batches.* [1-9][0-9,]+ failed"));
  }));
  process.kill(SIGTERM);
  expect_end(process, 143);
  const auto steps = results()["steps"];
  EXPECT_GT(steps[0]["done"], 0);
  EXPECT_GT(errors_of(steps[1], "DEADLINE_EXCEEDED"), 0);
}

TEST_P(Load, ABatchThatIsSafeToRetryOutlivesItsWorkerAndAnyOtherIsCountedAsAborted) {
  for (const bool safe : {true, false}) {
    Process process =
        begin(job(fmt::format(R"({{"launch": "nap", "args": {{"ms": 40}}, "safe_to_retry": {}}})", safe)),
              {"--warmup=0", "--duration=1h", "--depth=32", "--json"});
    const auto goes_on = [&] {
      const std::uint64_t before = resolutions(Resolution::kSite);
      return eventually([&] { return resolutions(Resolution::kSite) > before + 33; });
    };
    ASSERT_TRUE(goes_on());
    const v1::GetStatusResponse before = status();
    kill(static_cast<pid_t>(before.domains(0).worker_pid()), SIGKILL);
    ASSERT_TRUE(eventually([&] { return status().worker_restarts() > before.worker_restarts(); }));
    EXPECT_TRUE(goes_on());
    process.kill(SIGTERM);
    expect_end(process, 143);
    EXPECT_EQ(errors_of(results()["steps"][0], "ABORTED") == 0, safe) << output("out");
  }
}

TEST_P(LoadOverShm, ACheckedJobRunsUncheckedAndTheCommandSaysSo) {
  ASSERT_OK(write_file(path("checked.json"), R"({"check": true, "buffers": {"x": {"type": "f32", "count": 1}},
    "kernels": {"k": {"code": "__global__ void k(float* x) { x[1] = 1; }", "params": ["ptr x"]}},
    "steps": [{"launch": "k", "args": {"x": "x"}}]})"));
  EXPECT_EQ(load(path("checked.json"), {"--warmup=1ms", "--duration=10ms"}), 0);
  EXPECT_THAT(output("errors"), HasSubstr("runs unchecked"));
}

TEST_P(LoadOverShm, ASweepHalvesTheRateUntilItGivesUp) {
  EXPECT_EQ(load(naps(0), {"--sweep", "--p99=1ns", "--rate=8000", "--poisson", "--warmup=1ms",
                           "--duration=50ms", "--json"}),
            1);
  const auto sweep = results()["sweep"];
  EXPECT_TRUE(sweep["highest_rate"].is_null());
  ASSERT_EQ(sweep["runs"].size(), 3);
  EXPECT_EQ(sweep["runs"][2]["rate"], 2000);
}

TEST_P(LoadOverShm, AWrongFlagExitsWith2AndIsNamed) {
  const std::string file = naps(0);
  const std::pair<Words, std::string> cases[] = {
      {{"--clients=0"}, "--clients"},
      {{"--rate=0"}, "--rate"},
      {{"--rate=nan"}, "--rate"},
      {{"--rate", ""}, "--rate"},
      {{"--rate=fast"}, "--rate"},
      {{"--poisson"}, "--rate or --sweep"},
      {{"--sweep"}, "--p99"},
      {{"--p99=500"}, "such as 250us"},
      {{"--duration=0"}, "--duration"},
      {{"--depth=2", "--rate=5"}, "--depth"},
      {{"--html", path("missing/report.html")}, "missing/report.html"},
      {{"--html", file}, "the job file itself"}};
  for (const auto& [flags, mistake] : cases) {
    EXPECT_EQ(load(file, flags), 2) << mistake;
    EXPECT_THAT(output("errors"), HasSubstr(mistake));
  }
}

}  // namespace
}  // namespace gantry::testing

// `gantry warm`, and the client's call.
#include <csignal>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::SizeIs;

GANTRY_CACHE_SUITE(Warm);

WarmKernel ladder(int first, int count) {
  WarmKernel kernel{mark_spec()};
  for (int value = first; value < first + count; ++value)
    kernel.launches.push_back({.args = {nullptr, value}});
  return kernel;
}

std::string ladder_job(int count, std::string_view buffer_size = "1") {
  std::string steps;
  for (int value = 1; value <= count; ++value) {
    steps += fmt::format(R"({}{{"launch": "mark", "args": {{"out": "out", "VALUE": {}}}}})",
                         value == 1 ? "" : ", ", value);
  }
  return fmt::format(R"({{"kernels": {{"mark": {{"code": "{}", "params": ["ptr out", "const i32 VALUE"]}}}},
                          "buffers": {{"out": {{"type": "i32", "count": {}}}}}, "steps": [{}]}})",
                     mark_spec().code, buffer_size, steps);
}

// One daemon runs the job, and another only warms it. Their caches must hold the same names.
TEST_P(Warm, CompilesExactlyWhatTheJobWould) {
  const std::string job = save("job.json", R"json({
    "kernels": {
      "hinted": {"entry": "k", "params": ["ptr p", "i32 n", "i32 m", "f32 a", "bytes2 b"], "dynamic": ["m"],
        "code": "struct B { char c[2]; }; __global__ void k(char* p, int n, int m, float a, B b) { GANTRY_ASSUME(n); }"},
      "plain": {"entry": "k", "params": ["i32 n", "const f32 C"], "code": "__global__ void k(int n) {}"},
      "idle": {"entry": "k", "params": ["i32 n"], "code": "never compiled"},
      "unused": {"params": [], "source": "absent.cu"}},
    "buffers": {"x": {"type": "u8", "count": 1024}, "h": {"type": "u8", "count": 64, "host": true}},
    "steps": [
      {"launch": "hinted", "args": {"p": "x", "n": 32, "m": 1, "a": 1, "b": [1, 2]}},
      {"launch": "hinted", "args": {"p": null, "n": -16, "m": 2, "a": 2, "b": [3, 4]}},
      {"evict": "hinted"},
      {"batch": [{"fill": "x", "value": 1},
                 {"launch": "hinted", "args": {"p": {"buffer": "h", "offset": 4}, "n": 6, "m": 8, "a": 0, "b": [0, 0]}}]},
      {"specialize": "hinted", "args": {"p": "x", "n": 3, "m": 8, "a": 0, "b": [0, 0]}, "hints": {"p": 256, "m": 8, "n": 2}},
      {"reload": "hinted", "code": "struct B { char c[2]; }; __global__ void k(char* p, int n, int m, float a, B b) { GANTRY_ASSUME(p); }"},
      {"reload": "hinted", "code": "struct B { char c[2]; }; __global__ void k(char* p, int n, int m, float a, B b) {}"},
      {"launch": "plain", "args": {"n": 1, "C": 0.5}},
      {"launch": "plain", "args": {"n": 2, "C": 0.5}, "hints": {"n": 2}},
      {"reload": "plain", "code": "__global__ void k(int n) { GANTRY_ASSUME(n); }"},
      {"launch": "plain", "args": {"n": 4, "C": 2}},
      {"evict": "plain"},
      {"reload": "plain", "code": "__global__ void k(int n) { GANTRY_ASSUME(n); ; }"},
      {"reload": "idle", "code": "__global__ void k(int n) { ; }"}]})json");
  const auto names = [&] {
    restart();
    std::set<std::string> found;
    for (const fs::path& file : cache_files()) found.insert(file.filename());
    return found;
  };
  restart();
  output_of({"run", job});
  const std::set<std::string> needed = names();
  fs::remove_all(cache());

  EXPECT_THAT(output_of({"warm", job}), EndsWith("\n11 compiled, 0 already on disk, 0 failed\n"));
  EXPECT_EQ(status().variants(), 0);
  EXPECT_EQ(names(), needed);
  EXPECT_THAT(output_of({"run", job}), HasSubstr(R"("resolved": "disk")"));
  EXPECT_THAT(output_of({"warm", job, "--json"}), EndsWith(R"({"compiled": 0, "disk": 11, "failed": 0})"
                                                           "\n"));
  EXPECT_EQ(status().compiles(), 0);
}

TEST_P(Warm, FollowsTheStormGuard) {
  std::string steps;
  for (int i = 0; i < 50; ++i) {
    steps += fmt::format(R"({}{{"launch": "k", "args": {{"a": {}, "b": {}, "c": {}}}}})", i == 0 ? "" : ", ",
                         1 << i % 5, 1 << i / 5 % 4, 1 << i / 20);
  }
  const std::string job = save("job.json", R"({"kernels": {"k": {
    "code": "__global__ void k(int a, int b, int c) { GANTRY_ASSUME(a); }",
    "params": ["i32 a", "i32 b", "i32 c"], "cap_variants": true}}, "steps": [)" +
                                               steps + "]}");
  restart();
  output_of({"warm", job});
  const std::uint64_t warmed = status().compiles();
  EXPECT_LT(warmed, 50);
  EXPECT_EQ(occurrences(output_of({"run", job}), R"("disk")"), warmed);
  EXPECT_EQ(status().compiles(), warmed);
  EXPECT_THAT(output_of({"explain", "k"}), HasSubstr("recompile storm: 'a' varies most"));
}

TEST_P(Warm, AllocatesNoBuffers) {
  restart({"--max-buffer-bytes", "1MiB"});
  EXPECT_EQ(output_of({"warm", save("job.json", ladder_job(1, "1000000000000000"))}),
            "[1/1] compiled mark out:1 VALUE=1\n1 compiled, 0 already on disk, 0 failed\n");
  EXPECT_EQ(mark(1), Resolution::kDisk);
}

TEST_P(Warm, TheCallReportsEachFailureAndGoesOn) {
  restart({"--max-source-bytes", "1000"});
  WarmKernel picky = ladder(1, 3);
  picky.spec.code += " static_assert(VALUE != 2, \"not two\");";
  picky.launches.push_back({.args = {nullptr, 0.5}});
  picky.launches.push_back({.args = {nullptr, 4}, .hints = {{"nobody", 2}}});
  WarmKernel large = ladder(1, 2);
  large.spec.code.append(1000, ' ');
  const WarmKernel hinted{echo_hints_spec(), {{.args = {nullptr, pointer_at(4), 6}}}};

  std::vector<std::string> outcomes;
  const auto note = [&](const WarmProgress& progress) {
    EXPECT_EQ(progress.done, outcomes.size() + 1);
    EXPECT_EQ(progress.total, 7);
    outcomes.push_back(!progress.status.ok()        ? progress.status.message()
                       : progress.constants.empty() ? fmt::format("p:{}", progress.hints.at("p"))
                                                    : progress.constants.at("VALUE"));
  };
  EXPECT_FALSE(warm(options(), std::vector{picky, large, hinted}, {.progress = note}).ok());
  EXPECT_THAT(outcomes,
              ::testing::UnorderedElementsAre("1", "3", "p:4", HasSubstr("not two"), HasSubstr("'VALUE'"),
                                              HasSubstr("'nobody'"), HasSubstr("--max-source-bytes")));
  EXPECT_THAT(cache_files(), SizeIs(3));
}

TEST_P(Warm, TheCommandExitsWith1AfterAFailure) {
  restart();
  Command command = gantry({"warm", "--json", save("job.json", R"({
    "kernels": {"lost": {"source": "absent.cu", "params": []}, "k": {"code": "__global__ void k() {}", "params": []}},
    "steps": [{"launch": "lost"}, {"launch": "lost"}, {"launch": "k", "args": {"z": 1}}, {"launch": "k"}]})")});
  EXPECT_EQ(command.exit_status(), 1);
  EXPECT_THAT(command.out(), HasSubstr("absent.cu"));
  EXPECT_THAT(command.out(), HasSubstr(R"({"compiled": 1, "disk": 0, "failed": 2})"));
}

TEST_P(Warm, ALadderMayBeLongerThanTheLimitOnQueuedCompiles) {
  restart({"--max-queued-compiles", "1"});
  EXPECT_OK(warm(options(), std::vector{ladder(1, 6)}));
  EXPECT_THAT(cache_files(), SizeIs(6));
}

TEST_P(Warm, KernelsMayTogetherPassTheLimitOnAMessage) {
  restart({"--max-source-bytes", "1000"});
  WarmKernel large = ladder(1, 1);
  large.spec.code.append(33 << 20, ' ');
  std::size_t total = 0;
  EXPECT_THAT(warm(options(), std::vector{large, large, ladder(1, 1)},
                   {.progress = [&](const WarmProgress& progress) { total = progress.total; }}),
              FailsWith(Code::kResourceExhausted, "--max-source-bytes"));
  EXPECT_EQ(total, 3);
  EXPECT_EQ(mark(1), Resolution::kDisk);
}

TEST_P(Warm, AClientThatGoesAwayStopsItsCompiles) {
  restart({"--compilers", "3"});
  Command command = gantry({"warm", save("job.json", ladder_job(2000))});
  ASSERT_TRUE(eventually([&] { return status().compiles() > 0; }));
  command.kill(SIGKILL);
  command.exit_status();
  // It would take turns with these.
  EXPECT_OK(warm(options(), std::vector{ladder(-10, 4)}));
  const std::uint64_t before = status().compiles();
  EXPECT_OK(warm(options(), std::vector{ladder(-20, 2)}));
  EXPECT_EQ(status().compiles(), before + 2);
}

TEST_P(Warm, NamesWhatStopsTheWholeCall) {
  restart();
  EXPECT_FALSE(warm(options(), std::vector{ladder(1, 1)}, {.target = "h100"}).ok());
  restart({"--no-disk-cache"});
  EXPECT_THAT(warm(options(), std::vector{ladder(1, 1)}),
              FailsWith(Code::kFailedPrecondition, "no disk cache"));
}

// The build machine has Gantry in another place, no daemon, and no GPU that it can see.
TEST_P(Warm, ABuildMachineFillsACacheThatIsShipped) {
  fs::create_directories(path("build/bin"));
  fs::create_directory_symlink(beside_this_program("../lib"), path("build/lib"));
  for (const char* program : {"gantry", "gantryd", "gantry-worker", "gantry-compiler"})
    fs::copy_file(beside_this_program(program), path("build/bin") / program);
  restart();
  Command build({"env", "CUDA_VISIBLE_DEVICES=", path("build/bin/gantry"), "warm",
                 save("build/job.json", ladder_job(2)), "--target", status().device().target(), "--cache-dir",
                 path("build/cache")});
  ASSERT_EQ(build.exit_status(), 0) << build.out() << build.errors();
  fs::rename(path("build/cache"), cache());
  fs::remove_all(path("build"));
  EXPECT_EQ(mark(1), Resolution::kDisk);
  EXPECT_EQ(mark(2), Resolution::kDisk);
}

TEST_P(Warm, ANamedTargetNeedsNoGpu) {
  restart();
  const Status warmed = warm(options(), std::vector{ladder(1, 1)}, {.target = "sm_90"});
  if (warmed.code() == Code::kFailedPrecondition || warmed.code() == Code::kUnimplemented)
    GTEST_SKIP() << warmed.message();
  ASSERT_OK(warmed);
  EXPECT_THAT(must(read_file(cache_files().at(0))), HasSubstr(".target sm_90"));
  EXPECT_EQ(mark(1), status().device().target() == "sm_90" ? Resolution::kDisk : Resolution::kCompiled);
}

}  // namespace
}  // namespace gantry::testing

// Which variant of a bundle a launch gets, and that the cache treats it as it does any other.
#include <csignal>

#include "tests/modules/probe.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

GANTRY_CACHE_SUITE(Bundle);

TEST_P(Bundle, ResolvesToTheMostSpecializedVariantThatHolds) {
  Probe probe(connect(), {.code = probe_bundle({{1, kAnyValues},
                                                {2, R"("constants": {"TILE": "8"}, "hints": {"n": 4})"},
                                                {3, R"("constants": {"TILE": "8"}, "hints": {"n": 64})"},
                                                {4, kNIsOne},
                                                {5, R"("constants": {"TILE": "16"})"}})});
  for (const auto& [n, mark] : {std::pair(7, 1), {-12, 2}, {32, 2}, {128, 3}, {1, 4}}) {
    EXPECT_EQ(probe.mark_of(probe.batch(n)), mark) << n;
    EXPECT_EQ(contents(probe.client, probe.out)[1], n + 8);
  }
  EXPECT_THAT(probe.report.launches[0].hints, ElementsAre(1, kEqualsOne, 0));
  EXPECT_EQ(probe.mark_of(probe.batch(128, 0, 16)), 5);
  EXPECT_EQ(probe.mark_of(probe.batch(6)), 1);
  EXPECT_EQ(probe.report.launches[0].resolved, Resolution::kSite) << "new values, but no new variant";
  EXPECT_EQ(metric("gantry_cache_variants"), 5);

  EXPECT_EQ(probe.mark_of(probe.batch(128, 16)), 2);
  EXPECT_EQ(probe.mark_of(probe.batch(128, kNoHint)), 1);
  EXPECT_EQ(probe.mark_of(probe.batch(1, kNoHint)), 1);
  EXPECT_THAT(probe.failure_of(probe.batch(4, 64)), IsInvalid("hint 64 does not divide 4"));
  Ticket specialized = probe.client.specialize(probe.batch(4, 64));
  ASSERT_OK(specialized.wait());
  EXPECT_THAT(specialized.report().launches[0].hints, ElementsAre(1, 64, 0));
}

TEST_P(Bundle, SaysWhatIsMissingWhenNoVariantHolds) {
  const std::string code =
      probe_bundle({{1, kNBy16}, {2, R"("constants": {"TILE": "4"}, "hints": {"out": 16})"}});
  Probe probe(connect(), {.code = code});
  EXPECT_THAT(probe.failure_of(probe.batch(20)),
              IsInvalid("item 0 (launch demo): none of the bundle's 2 variants holds; the nearest needs n a "
                        "multiple of 16 (it is 20)"));
  EXPECT_THAT(probe.failure_of(probe.batch(32, 4)), IsInvalid("16 (its hint is overridden with 4)"));
  EXPECT_THAT(probe.failure_of(probe.batch(32, 0, 5)), IsInvalid("(it is 5; the bundle has 4, 8)"));
  EXPECT_THAT(probe.failure_of(probe.batch(1LL << 31)), IsInvalid("n within i32 (it is 2147483648)"));
  EXPECT_THAT(probe.failure_of(batch_of(probe.kernel, probe.out.view(1), 0, 4)),
              IsInvalid("out aligned to 16 (its offset is 4)"));
  Probe dynamic(connect(), {.code = code, .dynamic = {"n"}});
  EXPECT_THAT(dynamic.failure_of(dynamic.batch(32)), IsInvalid("(it is dynamic)"));
  EXPECT_THAT(probe.client.kernel({.code = code, .params = {"ptr out"}}),
              IsInvalid("the bundle declares (ptr out, i64 n"));
}

TEST_P(Bundle, IsChosenAndCheckedAgainWhenAReplayedBatchChanges) {
  Probe probe(connect(), {.code = probe_bundle({{1, kAnyValues}, {2, kNBy16}})});
  run_until_replayed(probe.client, probe.batch(16));
  EXPECT_EQ(probe.mark_of(probe.batch(48)), 2);
  EXPECT_TRUE(probe.report.replayed);
  EXPECT_EQ(contents(probe.client, probe.out)[1], 56);
  EXPECT_THAT(probe.failure_of(probe.batch(1LL << 32)), IsInvalid("n within i32"));
  EXPECT_EQ(probe.mark_of(probe.batch(49)), 1);
}

TEST_P(Bundle, IsEvictedExplainedListedAndRecoveredAsSourceIs) {
  restart();
  Probe probe(connect(), {.code = probe_bundle({{1, kAnyValues}, {2, kNBy16}, {3, kNIsOne}})});
  for (const int n : {3, 1, 16}) probe.mark_of(probe.batch(n));
  EXPECT_THAT(output_of({"explain", "demo"}), HasSubstr(R"(n: 1 → =1 (to stop it: "hints": {"n": 1}))"));
  EXPECT_THAT(output_of({"kernels"}), HasSubstr("out:1 TILE=8 n=1"));

  EXPECT_EQ(must(probe.client.evict(probe.kernel)), 3);
  EXPECT_EQ(probe.mark_of(probe.batch(1)), 3);
  const std::uint64_t compiles = status().compiles();
  kill(static_cast<pid_t>(status().domains(0).worker_pid()), SIGKILL);
  ASSERT_TRUE(eventually([&] { return status().worker_restarts() == 1; }));
  EXPECT_EQ(probe.mark_of(probe.batch(1)), 3);
  EXPECT_EQ(status().compiles(), compiles);
}

TEST_P(Bundle, IsWarmedToDisk) {
  restart();
  const KernelSpec spec{.code = probe_bundle({{1, kAnyValues}, {2, kNBy16}})};
  const WarmKernel kernel{spec, {{.args = {pointer_at(0), 32, 8}}}};
  ASSERT_OK(warm(options(), {&kernel, 1}));
  Probe probe(connect(), spec);
  EXPECT_EQ(probe.mark_of(probe.batch(64)), 2);
  EXPECT_EQ(probe.report.launches[0].resolved, Resolution::kDisk);
}

TEST_P(Bundle, IsReloadedOnlyWithOneThatServesTheLaunchesInUse) {
  Probe probe(connect(), {.code = probe_bundle({{1, kAnyValues}, {2, kNBy16}})});
  EXPECT_EQ(probe.mark_of(probe.batch(3)), 1);
  EXPECT_EQ(probe.mark_of(probe.batch(16)), 2);
  EXPECT_THAT(probe.client.reload(probe.kernel, probe_bundle({{3, kNBy16}})),
              IsInvalid("a variant for TILE = 8 is in use, and none of the new ones can take its place"));
  EXPECT_THAT(probe.client.reload(probe.kernel, "__global__ void demo(int*, long) {}"),
              IsInvalid("source cannot"));
  EXPECT_THAT(probe.client.reload(probe.kernel, bundle_of(R"("ptr out")", "x", {R"("entry": "k")"})),
              IsInvalid("differs from the kernel's params"));
  EXPECT_EQ(probe.mark_of(probe.batch(16)), 2);

  ASSERT_OK(probe.client.reload(probe.kernel, probe_bundle({{4, kAnyValues}})));
  EXPECT_EQ(probe.mark_of(probe.batch(16)), 4);
  EXPECT_EQ(probe.report.launches[0].resolved, Resolution::kCache);
}

TEST_P(Bundle, FallsBackOnlyToALoadedVariantThatHolds) {
  ConnectOptions impatient = options();
  impatient.on_miss = OnMiss::kFallback;
  Probe probe(must(gantry::connect(impatient)),
              {.code = probe_bundle({{1, kAnyValues}, {2, kNBy16}, {3, kNIsOne}})});
  EXPECT_EQ(probe.mark_of(probe.batch(16)), 2);
  EXPECT_EQ(probe.mark_of(probe.batch(3)), 1);
  EXPECT_EQ(probe.mark_of(probe.batch(1)), 1);
  EXPECT_EQ(probe.report.launches[0].resolved, Resolution::kFallback);
  EXPECT_TRUE(eventually([&] { return probe.mark_of(probe.batch(1)) == 3; }));
}

// As a Triton kernel is exported: one variant for n = 1, one for the rest of i32, and one for wider values.
std::string bundle_by_width() {
  return bundle_of(R"("ptr out", "i64 n", "const i32 TILE")",
                   "template <typename T> __global__ void k(int* out, int mark, T) { *out = mark; }",
                   {R"("entry": "k<long>", "constants": {"TILE": "8"}, "hints": {"out": 16},
                       "args": ["out", "i32 64", "i64 n except -2147483648..2147483647"])",
                    R"("entry": "k<int>", "constants": {"TILE": "8"}, "hints": {"out": 16},
                       "args": ["out", "i32 32", "i32 n except 1"])",
                    R"("entry": "k<int>", "constants": {"TILE": "8", "n": "1"},
                       "args": ["out", "i32 1", "i32 0"])"});
}

TEST_P(Bundle, NeverGivesAVariantTheValuesThatItExcepts) {
  ConnectOptions impatient = options();
  impatient.on_miss = OnMiss::kFallback;
  Probe probe(must(gantry::connect(impatient)), {.code = bundle_by_width()});
  constexpr std::int64_t kLowest = INT32_MIN;
  constexpr std::int64_t kHighest = INT32_MAX;
  const std::pair<std::int64_t, int> marks[] = {
      {kHighest + 1, 64}, {kHighest, 32}, {1, 1}, {0, 32}, {2, 32}, {kLowest, 32}, {kLowest - 1, 64}};
  for (const auto& [n, mark] : marks) EXPECT_EQ(probe.mark_of(probe.batch(n)), mark) << n;
  EXPECT_EQ(probe.mark_of(probe.batch(32, kNoHint)), 32);
  EXPECT_THAT(probe.failure_of(probe.batch(1, kNoHint)), IsInvalid("n = 1 (its hint is overridden with 1)"));

  const auto refusal = [&](const std::string& range) {
    const std::string variant = R"("entry": "k", "args": ["n except )" + range + R"("])";
    const Kernel kernel = must(probe.client.kernel({.code = bundle_of(R"("i32 n")", "code", {variant})}));
    return probe.failure_of(batch_of(kernel, 1));
  };
  EXPECT_THAT(refusal("1"), IsInvalid("built for n other than 1 (it is 1)"));
  EXPECT_THAT(refusal("-2..2"), IsInvalid("built for n outside -2..2 (it is 1)"));
}

TEST_P(Bundle, GivesAVariantOnlyTheLaunchesThatMeetItsConditions) {
  ConnectOptions impatient = options();
  impatient.on_miss = OnMiss::kFallback;
  const auto when = [](const char* conditions) {
    return fmt::format(R"({}, "when": [{}])", kAnyValues, conditions);
  };
  Probe probe(
      must(gantry::connect(impatient)),
      {.code = probe_bundle({{1, when(R"("n % 48 == 0", "n <= 96")")}, {2, when(R"("n % 48 != 0")")}})});
  run_until_replayed(probe.client, probe.batch(48));
  for (const auto& [n, mark] : {std::pair(96, 1), {64, 2}, {-48, 1}, {97, 2}})
    EXPECT_EQ(probe.mark_of(probe.batch(n)), mark) << n;
  EXPECT_EQ(probe.mark_of(probe.batch(96, kNoHint)), 1) << "a condition is on the value, not on the hint";
  EXPECT_THAT(probe.failure_of(probe.batch(144)), IsInvalid("the nearest needs n <= 96 (it is 144)"));
}

TEST_P(Bundle, TellsANullPointerFromABuffer) {
  Client client = connect();
  const auto kernel_of = [&](const std::vector<std::string>& variants) {
    const std::string source = "__global__ void k(int* out, int mark) { *out = mark; }";
    return must(client.kernel({.code = bundle_of(R"("ptr out", "ptr extra")", source, variants)}));
  };
  const std::string given = R"("entry": "k", "args": ["out", "i32 1"], "when": ["extra != null"])";
  const Kernel kernel =
      kernel_of({given, R"("entry": "k", "args": ["out", "i32 2"], "when": ["extra == null"])"});
  const auto out = must(client.buffer<int>(1));
  run_until_replayed(client, batch_of(kernel, out, out));
  EXPECT_THAT(contents(client, out), ElementsAre(1));
  run(client, batch_of(kernel, out, nullptr));
  EXPECT_THAT(contents(client, out), ElementsAre(2));
  EXPECT_THAT(client.submit(batch_of(kernel_of({given}), out, nullptr)).wait(),
              IsInvalid("built for extra != null (it is null)"));
}

TEST_P(Bundle, PassesTheUpperHalfOfAnF32AsABf16) {
  Client client = connect();
  const std::string source = R"(
    #include <cuda_bf16.h>
    __global__ void k(float* out, __nv_bfloat16 a) { *out = __bfloat162float(a); })";
  const Kernel kernel = must(client.kernel(
      {.code = bundle_of(R"("ptr out", "f32 a")", source, {R"("entry": "k", "args": ["out", "bf16 a"])"})}));
  const auto out = must(client.buffer<float>(1));
  run_until_replayed(client, batch_of(kernel, out, 1.999));
  EXPECT_THAT(contents(client, out), ElementsAre(1.9921875F)) << "rounding would give 2";
  run(client, batch_of(kernel, out, -3.999));
  EXPECT_THAT(contents(client, out), ElementsAre(-3.984375F));
}

TEST_P(Bundle, AsksForADoubleWhenAConstantWasRoundedToAFloat) {
  Client client = connect();
  const auto variant = [](const char* value) {
    return fmt::format(R"("entry": "k", "constants": {{"C": "{}"}})", value);
  };
  const Kernel kernel = must(client.kernel(
      {.code = bundle_of(R"("ptr out", "const f64 C")", "__global__ void k(double* out) { *out = C; }",
                         {variant("1e+100"), variant("0.1")})}));
  const auto out = must(client.buffer<double>(1));
  run(client, batch_of(kernel, out, 0.1));
  EXPECT_THAT(contents(client, out), ElementsAre(0.1));
  EXPECT_THAT(client.submit(batch_of(kernel, out, 0.1F)).wait(),
              IsInvalid("it is 0.10000000149011612, which is 0.1 rounded to a float; pass it as a double"));
  EXPECT_THAT(client.submit(batch_of(kernel, out, 0.2F)).wait(), IsInvalid("the bundle has 0.1, 1e+100"));
}

}  // namespace
}  // namespace gantry::testing

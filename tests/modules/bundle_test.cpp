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

}  // namespace
}  // namespace gantry::testing

#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;

GANTRY_SUITE(Hints, every_setting());

struct Echo {
  explicit Echo(Client connected, const KernelSpec& spec = echo_hints_spec())
      : client(std::move(connected)),
        kernel(must(client.kernel(spec))),
        out(must(client.buffer<int>(2))),
        bytes(must(client.buffer<char>(512))) {}

  Batch batch(std::int64_t n, std::uint32_t hint = 0) const {
    Batch made;
    Launch added = made.launch(kernel, out, bytes, n);
    if (hint != 0) added.hint("n", hint);
    return made;
  }
  Resolution resolve(const Batch& made) { return run(client, made).launches.at(0).resolved; }
  // The hints of p and n in the code that ran.
  std::vector<int> seen(const Batch& made) {
    run(client, made);
    return contents(client, out);
  }

  Client client;
  Kernel kernel;
  Buffer<int> out;
  Buffer<char> bytes;
};

TEST_P(Hints, AreTheLargestPowerOfTwoThatDividesUpTo16) {
  Echo echo(connect());
  const std::pair<std::int64_t, int> cases[] = {{0, 16},    {7, 1},          {-12, 4},
                                                {4096, 16}, {INT64_MIN, 16}, {(1LL << 32) + 4, 4}};
  for (const auto& [n, hint] : cases) EXPECT_THAT(echo.seen(echo.batch(n)), ElementsAre(16, hint)) << n;
  EXPECT_THAT(echo.seen(batch_of(echo.kernel, echo.out, echo.bytes.view(6), 0)), ElementsAre(2, 16));
  EXPECT_THAT(echo.seen(batch_of(echo.kernel, echo.out, nullptr, 0)), ElementsAre(16, 16));
}

TEST_P(Hints, AnOverrideReplacesOneAndLeavesTheOthers) {
  Echo echo(connect());
  EXPECT_THAT(echo.seen(echo.batch(12, kNoHint)), ElementsAre(16, 1));
  EXPECT_EQ(echo.resolve(echo.batch(16, kNoHint)), Resolution::kSite);
  EXPECT_THAT(run(echo.client, echo.batch(512, 256)).launches.at(0).hints, ElementsAre(16, 16, 256));
  EXPECT_THAT(contents(echo.client, echo.out), ElementsAre(16, 256));
}

TEST_P(Hints, AFalseOverrideIsRefusedUnlessUnchecked) {
  Echo echo(connect());
  EXPECT_THAT(echo.client.submit(echo.batch(12, 8)).wait(),
              FailsWith(Code::kInvalidArgument, "'n': hint 8 does not divide 12"));
  EXPECT_THAT(echo.client.submit(echo.batch(12, 3)).wait(),
              FailsWith(Code::kInvalidArgument, "power of two"));
  EXPECT_THAT(echo.client.submit(echo.batch(0, 512)).wait(), FailsWith(Code::kInvalidArgument, "256"));
  Batch batch;
  batch.launch(echo.kernel, echo.out, echo.bytes, 12).hint("rows", 1);
  EXPECT_THAT(echo.client.submit(batch).wait(), FailsWith(Code::kInvalidArgument, "rows"));
  EXPECT_THAT(contents(echo.client, echo.out), ElementsAre(0, 0));

  batch.clear();
  batch.launch(echo.kernel, echo.out, echo.bytes, 12).hint("n", 8).unchecked_hints();
  EXPECT_THAT(echo.seen(batch), ElementsAre(16, 8));
}

TEST_P(Hints, SpecializeMakesTheKeyOfALaunchAndRunsNothing) {
  Echo echo(connect());
  Ticket ticket = echo.client.specialize(echo.batch(12, 8));
  ASSERT_OK(ticket.wait());
  EXPECT_EQ(ticket.report().launches.at(0).resolved, Resolution::kCompiled);
  EXPECT_THAT(contents(echo.client, echo.out), ElementsAre(0, 0));
  EXPECT_EQ(echo.resolve(echo.batch(24)), Resolution::kSite);
}

TEST_P(Hints, ADynamicParameterHasHint1UntilOverridden) {
  KernelSpec spec = echo_hints_spec();
  spec.dynamic = {"n"};
  Echo echo(connect(), spec);
  EXPECT_THAT(echo.seen(echo.batch(16)), ElementsAre(16, 1));
  EXPECT_THAT(echo.seen(echo.batch(16, 4)), ElementsAre(16, 4));
}

TEST_P(Hints, ASiteKeepsEveryVariantThatItHasResolved) {
  Echo echo(connect());
  for (const int n : {16, 3, 12}) EXPECT_EQ(echo.resolve(echo.batch(n)), Resolution::kCompiled);
  for (const int n : {32, 5, 4, 7, 48, 20}) EXPECT_EQ(echo.resolve(echo.batch(n)), Resolution::kSite);
  EXPECT_EQ(metric("gantry_resolutions_total{result=\"site\"}"), 6);
  EXPECT_EQ(metric("gantry_resolutions_total{result=\"compiled\"}"), 3);
  EXPECT_EQ(metric("gantry_resolve_duration_seconds_count{result=\"compiled\"}"), 3);
  EXPECT_GT(metric("gantry_resolve_duration_seconds_sum{result=\"site\"}"), 0);
  EXPECT_EQ(metric("gantry_cache_variants"), 3);
}

TEST_P(Hints, SourceThatReadsNoneCompilesOnce) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(4));
  EXPECT_EQ(launch(client, add, x, 16, 4).resolved, Resolution::kCompiled);
  EXPECT_EQ(launch(client, add, x.view(1), 3, 1).resolved, Resolution::kSite);
}

TEST_P(Hints, AFallbackClientRunsAtOnceOnTheBestVariantThatHolds) {
  ConnectOptions eager = options();
  eager.on_miss = OnMiss::kFallback;
  Echo echo(must(gantry::connect(eager)));
  EXPECT_EQ(echo.resolve(echo.batch(4)), Resolution::kCompiled);
  EXPECT_EQ(echo.resolve(echo.batch(1)), Resolution::kCompiled) << "a hint of 4 is false of 1";
  EXPECT_EQ(echo.resolve(echo.batch(16)), Resolution::kFallback);
  EXPECT_THAT(contents(echo.client, echo.out), ElementsAre(16, 4));
  EXPECT_TRUE(eventually([&] { return echo.seen(echo.batch(16))[1] == 16; }));
}

TEST_P(Hints, EveryParameterTypeArrivesExactly) {
  struct Triple {
    std::int32_t a, b, c;
  };
  Client client = connect();
  const Kernel kernel = must(client.kernel(
      {.code = R"(#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Triple { int a, b, c; };
template <int Scale>
__global__ void all(double* out, signed char i8, unsigned short u16, Triple t, unsigned long long u64,
                    __half f16, __nv_bfloat16 bf16, float f32, double f64, bool flag) {
  const double values[] = {double(i8), double(u16), double(t.c), double(u64 & 0xffff), double(u64 >> 48),
                           __half2float(f16), __bfloat162float(bf16), f32, f64, double(flag), Scale, OFFSET};
  for (int i = 0; i < 12; ++i) out[i] = values[i];
})",
       .entry = "all<SCALE>",
       .params = {"ptr out", "i8 i8", "const i32 SCALE", "u16 u16", "bytes12 t", "u64 u64", "f16 f16",
                  "bf16 bf16", "f32 f32", "f64 f64", "bool flag", "const f32 OFFSET"}}));
  const auto out = must(client.buffer<double>(12));
  const Triple triple{1, 2, 3};
  for (const int scale : {-3, 5}) {
    const auto report = launch(client, kernel, out, -128, scale, 65535, Arg::bytes_of(triple), UINT64_MAX - 1,
                               1.5, -3, 0.1F, 0.1, true, 0.25);
    EXPECT_EQ(report.resolved, Resolution::kCompiled);
    EXPECT_THAT(contents(client, out),
                ElementsAre(-128, 65535, 3, 65534, 65535, 1.5, -3, 0.1F, 0.1, 1, scale, 0.25));
  }
}

}  // namespace
}  // namespace gantry::testing

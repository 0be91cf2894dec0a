#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

GANTRY_SUITE(BadMatmul, every_setting());

TEST_P(BadMatmul, IsNamedAndNothingInItsBatchRuns) {
  Client client = connect();
  const auto in = must(client.buffer<float>(24));
  const auto out = must(client.buffer<float>(24));
  const auto expect = [&](Code code, const char* message, const std::function<void(Matmul&)>& change) {
    Matmul product{.m = 2, .n = 3, .k = 4, .a = {in}, .b = {in}, .out = {out}, .bias = in, .count = 2};
    change(product);
    Batch batch;
    batch.fill(out, 7);
    batch.matmul(product);
    EXPECT_THAT(client.submit(batch).wait(), FailsWith(code, std::string("item 1 (matmul): ") + message));
  };
  static constexpr std::uint64_t kWraps = std::uint64_t{1} << 62;
  const Code range = Code::kOutOfRange;
  expect(range, "b: 3 x 4 x 3 elements", [](Matmul& p) { p.count = 3; });
  expect(range, "b: ", [&](Matmul& p) { p.b.data = in.view(0, 23); });
  expect(range, "a: ", [&](Matmul& p) { p.a.data = in.view(8, 17); });
  expect(range, "a: ", [](Matmul& p) { p.a.row_stride = kWraps; });
  expect(range, "a: ", [](Matmul& p) { p.a.batch_stride = UINT64_MAX; });
  expect(range, "a: ", [](Matmul& p) {
    p.m = p.k = p.count = INT32_MAX;
    p.a.row_stride = UINT64_MAX;
  });
  expect(range, "out: ", [](Matmul& p) { p.out.batch_stride = kWraps; });
  expect(range, "bias: ", [&](Matmul& p) { p.bias = in.view(22); });

  const Code bad = Code::kInvalidArgument;
  expect(bad, "a: row_stride 3 is less than", [](Matmul& p) { p.a.row_stride = 3; });
  expect(bad, "a: offset 2 is not a multiple", [](Matmul& p) { p.a.data = {p.a.data.handle, 2, 90}; });
  expect(bad, "out overlaps a", [&](Matmul& p) { p.a.data = out.view(8); });
  expect(bad, "out overlaps bias", [&](Matmul& p) { p.bias = out.view(11); });
  expect(bad, "out: with batch_stride 5", [](Matmul& p) { p.out.batch_stride = 5; });
  expect(bad, "out cannot be transposed", [](Matmul& p) { p.out.transposed = true; });
  expect(bad, "k must be at least 1", [](Matmul& p) { p.k = 0; });
  expect(bad, "m, n, k and count are at most", [](Matmul& p) { p.n = UINT32_MAX; });
  expect(bad, "its type", [](Matmul& p) { p.type = std::bit_cast<MatmulType>(std::uint8_t{3}); });
  expect(bad, "its activation", [](Matmul& p) { p.activation = std::bit_cast<Activation>(std::uint8_t{3}); });
  expect(bad, "the buffer was never created", [](Matmul& p) { p.bias = Buffer<float>(); });
  EXPECT_THAT(contents(client, out), ::testing::Each(0));
}

TEST_P(BadMatmul, AnEmptyOneIsNoMistakeAndDoesNothing) {
  Client client = connect();
  const auto x = must(client.buffer<float>(4));
  Batch batch;
  batch.fill(x, 7);
  batch.matmul({.m = 0, .n = 2, .k = 2, .a = {x}, .b = {x}, .out = {x}});
  batch.matmul({.m = 2, .n = 2, .k = 2, .a = {x}, .b = {x}, .out = {x}, .count = 0});
  run(client, batch);
  EXPECT_THAT(contents(client, x), ::testing::Each(7));
}

}  // namespace
}  // namespace gantry::testing

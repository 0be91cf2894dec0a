// Matmuls against a reference in double precision.
#include <cmath>
#include <cstring>
#include <numbers>
#include <random>

#include "common/scalar.h"
#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

GANTRY_SUITE(Product, every_setting());
GANTRY_SUITE(Products, each_device());

// Random values that the type holds exactly, in a device buffer.
class Operand {
 public:
  Operand(Client& client, ScalarType type, std::size_t count, std::mt19937& random)
      : type_(type), buffer_(must(client.buffer<std::byte>(count * size_of(type)))) {
    std::vector<std::byte> bytes(buffer_.size());
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t bits = must(encode(type, std::uniform_real_distribution(-1.0, 1.0)(random)));
      std::memcpy(&bytes[i * size_of(type)], &bits, size_of(type));
    }
    EXPECT_OK(client.write(buffer_, bytes));
  }

  BufferView from(std::size_t first) const { return buffer_.view(first * size_of(type_)); }
  std::vector<double> values(Client& client) const {
    const std::vector<std::byte> bytes = contents(client, buffer_);
    std::vector<double> result;
    for (std::size_t at = 0; at < bytes.size(); at += size_of(type_)) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &bytes[at], size_of(type_));
      result.push_back(std::get<double>(decode(type_, bits)));
    }
    return result;
  }

 private:
  ScalarType type_;
  Buffer<std::byte> buffer_;
};

std::size_t index_in(const Matrix& matrix, std::size_t rows, std::size_t columns, std::size_t which,
                     std::size_t row, std::size_t column) {
  if (matrix.transposed) {
    std::swap(rows, columns);
    std::swap(row, column);
  }
  const std::size_t stride = matrix.row_stride.value_or(columns);
  return which * matrix.batch_stride.value_or(rows * stride) + row * stride + column;
}

double activated(Activation activation, double x) {
  if (activation == Activation::kRelu) return std::max(x, 0.0);
  if (activation == Activation::kNone) return x;
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

// Gives it buffers, each used from element `first` on. What lies between the output's rows must stay.
void check_product(Client& client, Matmul product, std::size_t first = 0) {
  const auto type =
      std::array{ScalarType::kF32, ScalarType::kF16, ScalarType::kBf16}.at(static_cast<int>(product.type));
  const auto [m, n, k] = std::tuple(product.m, product.n, product.k);
  std::mt19937 random(m + n + k);
  const auto operand = [&](Matrix& matrix, std::size_t rows, std::size_t columns) {
    Operand made(client, type,
                 first + index_in(matrix, rows, columns, product.count - 1, rows - 1, columns - 1) + 1,
                 random);
    matrix.data = made.from(first);
    return made;
  };
  const Operand a = operand(product.a, m, k);
  const Operand b = operand(product.b, k, n);
  const Operand out = operand(product.out, m, n);
  const Operand bias(client, type, first + n, random);
  if (product.bias) product.bias = bias.from(first);

  const auto [as, bs, biases] = std::tuple(a.values(client), b.values(client), bias.values(client));
  std::vector<double> expected = out.values(client);
  for (std::size_t cell = 0; cell < std::size_t{product.count} * m * n; ++cell) {
    const auto [which, row, column] = std::tuple(cell / n / m, cell / n % m, cell % n);
    double sum = 0;
    for (std::size_t i = 0; i < k; ++i)
      sum += as[first + index_in(product.a, m, k, which, row, i)] *
             bs[first + index_in(product.b, k, n, which, i, column)];
    double& value = expected[first + index_in(product.out, m, n, which, row, column)];
    value = activated(product.activation, product.alpha * sum + product.beta * value +
                                              (product.bias ? biases[first + column] : 0));
  }

  Batch batch;
  batch.matmul(product);
  ASSERT_OK(client.submit(batch).wait());
  const std::vector<double> got = out.values(client);
  // A GPU's tanh is good to 11 bits.
  const double exact = product.activation == Activation::kGelu ? 1e-3 : 2e-5;
  const double tolerance = type == ScalarType::kF32 ? exact : type == ScalarType::kF16 ? 2e-3 : 1.6e-2;
  for (std::size_t i = 0; i < got.size(); ++i)
    ASSERT_NEAR(got[i], expected[i], tolerance * (1 + std::abs(expected[i]))) << i;
}

constexpr std::array kTypes{MatmulType::kF32, MatmulType::kF16, MatmulType::kBf16};

TEST_P(Products, EachTypeTransposeAndEpilogueMatchesTheReference) {
  Client client = connect();
  for (const MatmulType type : kTypes) {
    for (int i = 0; i < 24; ++i) {
      SCOPED_TRACE(fmt::format("type {}, case {}", static_cast<int>(type), i));
      check_product(client, {.type = type,
                             .m = 24,
                             .n = 16,
                             .k = 32,
                             .a = {.transposed = i % 2 == 1},
                             .b = {.transposed = i / 2 % 2 == 1},
                             .bias = i / 4 % 2 == 1 ? std::optional(BufferView()) : std::nullopt,
                             .activation = static_cast<Activation>(i / 8),
                             .alpha = i % 3 == 0 ? 1 : -0.5f,
                             .beta = static_cast<float>(i % 5) / 2});
    }
  }
}

TEST_P(Products, OddSizesStridesAndOffsetsMatchTheReference) {
  Client client = connect();
  const Matmul cases[] = {{.m = 1, .n = 1, .k = 1},
                          {.m = 1, .n = 33, .k = 200, .b = {.transposed = true}},
                          {.m = 37, .n = 1, .k = 5, .beta = 1},
                          {.m = 7,
                           .n = 9,
                           .k = 11,
                           .a = {.row_stride = 13},
                           .out = {.row_stride = 10},
                           .activation = Activation::kGelu},
                          {.m = 16, .n = 32, .k = 16, .activation = Activation::kRelu},
                          {.m = 8, .n = 16, .k = 24, .beta = 1, .count = 3},
                          {.m = 5,
                           .n = 3,
                           .k = 7,
                           .a = {.transposed = true, .batch_stride = 41},
                           .b = {.batch_stride = 0},
                           .count = 4},
                          // Four heads, side by side in each row.
                          {.m = 9,
                           .n = 8,
                           .k = 9,
                           .b = {.row_stride = 32, .batch_stride = 8},
                           .out = {.row_stride = 32, .batch_stride = 8},
                           .count = 4}};
  for (Matmul product : cases) {
    for (const MatmulType type : kTypes) {
      for (int i = 0; i < 4; ++i) {
        SCOPED_TRACE(fmt::format("{} x {} x {}, type {}, case {}", product.m, product.n, product.k,
                                 static_cast<int>(type), i));
        product.type = type;
        product.bias = i % 2 == 1 ? std::optional(BufferView()) : std::nullopt;
        check_product(client, product, i / 2);
      }
    }
  }
}

TEST_P(Product, RunsBetweenKernelsInOneGraphOnHostBuffers) {
  Client client = connect();
  const Kernel twice = must(client.kernel(
      {.code = "__global__ void twice(float* x) { cudaGridDependencySynchronize(); x[threadIdx.x] *= 2; }",
       .entry = "twice",
       .params = {"ptr x"}}));
  const auto in = must(client.host_buffer<float>(2));
  const auto weight = must(client.host_buffer<float>(4));
  const auto bias = must(client.host_buffer<float>(2));
  const auto hidden = must(client.buffer<float>(2));
  const auto out = must(client.host_buffer<float>(2));
  std::ranges::copy(std::array{1, 2, 3, 4}, weight.span().begin());
  Batch batch;
  batch.matmul({.m = 1, .n = 2, .k = 2, .a = {in}, .b = {weight}, .out = {hidden}, .bias = bias});
  batch.launch(twice, hidden).block(2).pdl();
  batch.matmul({.m = 1, .n = 2, .k = 2, .a = {hidden}, .b = {weight}, .out = {out}});
  ASSERT_OK(client.prepare(batch).wait());
  EXPECT_THAT(out.span(), Each(0));
  for (const float x : {1.0f, 5.0f}) {
    in.span()[0] = x;
    bias.span()[1] = -x;
    const BatchReport report = run(client, batch);
    EXPECT_TRUE(report.replayed);
    EXPECT_FALSE(report.launches.at(0).pdl);
    EXPECT_THAT(out.span(), ElementsAre(8 * x, 12 * x));
  }
}

TEST_P(Products, AReplayNeverKeepsAnEarlierAddressOrFactor) {
  Client client = connect();
  const auto ones = must(client.buffer<float>(4));
  const auto out = must(client.buffer<float>(8));
  for (const auto& [first, alpha] :
       {std::pair(0, 2.0f), std::pair(4, 2.0f), std::pair(4, 3.0f), std::pair(0, 2.0f)}) {
    Batch batch;
    batch.fill(ones, 1);
    batch.fill(out, NAN);
    batch.matmul(
        {.m = 1, .n = 1, .k = 4, .a = {ones}, .b = {ones}, .out = {out.view(first)}, .alpha = alpha});
    run_until_replayed(client, batch);
    EXPECT_EQ(contents(client, out)[first], 4 * alpha);
    EXPECT_TRUE(std::isnan(contents(client, out)[4 - first]));
  }
}

TEST_P(Products, AHalfThatOverflowsIsInfinite) {
  Client client = connect();
  const auto halves = must(client.host_buffer<std::uint16_t>(16));
  halves.span()[0] = 0x7000;
  Batch batch;
  batch.matmul({.type = MatmulType::kF16,
                .m = 1,
                .n = 1,
                .k = 1,
                .a = {halves},
                .b = {halves},
                .out = {halves.view(8)},
                .alpha = -1});
  run(client, batch);
  EXPECT_EQ(halves.span()[8], 0xfc00);
}

}  // namespace
}  // namespace gantry::testing

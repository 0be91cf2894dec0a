// Client::save_model().
#include <sys/stat.h>

#include <fstream>
#include <future>
#include <numeric>
#include <random>

#include "client/job/loaded_model.h"
#include "tests/model_file/fixture.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;

class Saving : public CacheTest {
 protected:
  std::string model_path() const { return path("saved.model"); }
};
INSTANTIATE_TEST_SUITE_P(, Saving, every_setting(), ::testing::PrintToStringParamName());

// The parts of the dot product on one client.
struct DotParts {
  explicit DotParts(Client connected) : client(std::move(connected)) {}

  ModelSpec spec(BufferView weights) const {
    ModelSpec made{.inputs = {{.tensor = {.name = "x", .shape = {2}}, .rows = x}},
                   .outputs = {{.tensor = {.name = "y", .shape = {1}}, .rows = y}},
                   .weights = {weights}};
    for (const std::uint32_t size : {1, 8}) made.sizes[size].launch(dot, x, weights, y).grid(size);
    return made;
  }

  Client client;
  Kernel dot = must(client.kernel(
      {.code = std::string(kDotSource), .entry = "dot", .params = {"ptr x", "ptr w", "ptr y"}}));
  Buffer<float> x = must(client.buffer<float>(16));
  Buffer<float> y = must(client.buffer<float>(8));
  Buffer<float> w = must(client.buffer<float>(2));
};

TEST_P(Saving, EveryKindOfItemRunsAfterItsMakerHasGone) {
  {
    Client maker = connect();
    const Kernel shift = must(maker.kernel(
        {.code = "__global__ void shift(float* y, const float* by, float more, const float* none) {"
                 "  if (none == nullptr) y[blockIdx.x] += by[0] + more; }",
         .entry = "shift",
         .params = {"ptr y", "ptr by", "bytes4 more", "ptr none"}}));
    const auto unused = must(maker.buffer<float>(1000));
    const auto rows = must(maker.buffer<float>(64 + 8));
    const auto sums = must(maker.buffer<float>(4));
    const auto by = must(maker.buffer<float>(1));
    const auto w = must(maker.buffer<float>(3));
    const auto bias = must(maker.buffer<float>(1));
    ASSERT_OK(maker.write(w, std::array{-1.F, 1.F, 10.F}));
    ASSERT_OK(maker.write(bias, std::array{100.F}));
    ModelSpec spec{.inputs = {{.tensor = {.name = "x", .shape = {2}}, .rows = rows.view(64)}},
                   .outputs = {{.tensor = {.name = "y"}, .rows = rows.view(0, 4)}},
                   .weights = {w, bias, unused}};
    for (const std::uint32_t size : {2, 4}) {
      Batch& batch = spec.sizes[size];
      batch.matmul(
          {.m = size, .n = 1, .k = 2, .a = {rows.view(64)}, .b = {w.view(1)}, .out = {sums}, .bias = bias});
      batch.fill(by, 1000);
      batch.launch(shift, sums, by, Arg::bytes_of(0.5F), nullptr).grid(size);
      batch.copy(sums.view(0, size), rows);
    }
    ASSERT_OK(maker.save_model(model_path(), spec));
  }
  EXPECT_EQ(must(model::File::open(model_path())).model().weights_bytes(), 256 + 4);
  Client client = connect();
  ASSERT_OK(client.publish("all", model_path()));
  EXPECT_THAT(answers(client, "all", {1, 2, 3, 4, 5, 6}), ElementsAre(1121.5, 1143.5, 1165.5));
}

TEST_P(Saving, ALoadedModelsPassCountsItsItems) {
  DotParts parts(connect());
  ModelSpec spec = parts.spec(parts.w);
  spec.sizes[8].fill(parts.x, 0);
  spec.sizes[8].copy(parts.y, parts.x);
  ASSERT_OK(parts.client.save_model(model_path(), spec));
  const auto file = must(model::File::open(model_path()));
  job::LoadedModel loaded(parts.client, file);
  ASSERT_OK(loaded.load());
  EXPECT_EQ(must(loaded.pass(file.model().sizes(0))).size(), 1);
  EXPECT_EQ(must(loaded.pass(file.model().sizes(1))).size(), 3);
}

TEST_P(Saving, LargeWeightsArriveWhole) {
  DotParts parts(connect());
  std::vector<float> values(1'300'000);
  std::iota(values.begin(), values.end(), 0);
  const auto large = must(parts.client.buffer<float>(values.size()));
  ASSERT_OK(parts.client.write(large, values));
  ASSERT_OK(parts.client.save_model(model_path(), parts.spec(large.view(1'200'000))));
  EXPECT_TRUE(must(weights_of(must(model::File::open(model_path())))) == bytes_of_floats(values));
  ASSERT_OK(parts.client.publish("dot", model_path()));
  EXPECT_THAT(answers(parts.client, "dot", {0, 1}), ElementsAre(1'200'001));
}

TEST_P(Saving, TheFileHasTheLatestCodeAndPublishedWeights) {
  DotParts parts(connect());
  const auto publish_weights = [&](const std::vector<float>& values) {
    const std::array<TensorData, 1> tensors{{{"w", ScalarType::kF32, {2}, std::as_bytes(std::span(values))}}};
    must(parts.client.publish("net", tensors));
  };
  publish_weights({1, 2});
  const Published net = must(parts.client.open("net"));
  ModelSpec spec = parts.spec(must(net.tensor()).data);
  spec.weights.clear();
  publish_weights({3, 4});
  const std::string edited = "// Edited.\n" + std::string(kDotSource);
  ASSERT_OK(parts.client.reload(parts.dot, edited));
  ASSERT_OK(parts.client.save_model(model_path(), spec));
  const auto file = must(model::File::open(model_path()));
  EXPECT_EQ(must(weights_of(file)), bytes_of_floats({3, 4}));
  EXPECT_EQ(file.kernel(0).code(), edited);
}

TEST_P(Saving, WeightsThatArePublishedAgainMeanwhileGiveAborted) {
  DotParts parts(connect());
  Client trainer = connect();
  std::vector<float> values(1 << 20);
  std::ranges::generate(values, std::minstd_rand());
  const std::array<TensorData, 1> tensors{
      {{"w", ScalarType::kF32, {1 << 20}, std::as_bytes(std::span(values))}}};
  ASSERT_OK(trainer.publish("net", tensors));
  const Published net = must(parts.client.open("net"));

  // A pipe holds the writer up in the middle of the weights.
  ASSERT_EQ(mkfifo(model_path().c_str(), 0600), 0);
  auto saved =
      std::async(std::launch::async, [&] { return parts.client.save_model(model_path(), parts.spec(net)); });
  std::ifstream pipe(model_path());
  pipe.ignore(100'000);
  EXPECT_OK(trainer.publish("net", tensors));
  pipe.ignore(std::numeric_limits<std::streamsize>::max());
  EXPECT_THAT(saved.get(), FailsWith(Code::kAborted, "'net' was published again"));
}

TEST_P(Saving, AMistakeIsNamedAndLeavesTheOldFile) {
  DotParts parts(connect());
  save("saved.model", "old");
  const auto saving = [&](const std::function<void(ModelSpec&)>& change) {
    ModelSpec spec = parts.spec(parts.w);
    change(spec);
    return parts.client.save_model(model_path(), spec);
  };
  const auto host = must(parts.client.host_buffer<float>(16));
  const BufferView freed = must(parts.client.buffer<float>(2));
  const DotParts other(connect());

  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.sizes[8].copy(parts.y, host); }),
              FailsWith(Code::kInvalidArgument,
                        "size 8: item 1: a model cannot use a host buffer. Make it with buffer()"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.inputs[0].rows = host; }),
              FailsWith(Code::kInvalidArgument, "input 'x': a model cannot use a host buffer"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.outputs[0].rows = parts.y.view(0, 7); }),
              FailsWith(Code::kInvalidArgument, "output 'y': its 28 bytes have no room for 8 rows"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.inputs[0].rows = {}; }),
              FailsWith(Code::kInvalidArgument, "never created"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.weights = {freed}; }),
              FailsWith(Code::kNotFound, "weights[0]"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.weights.push_back(parts.x); }),
              FailsWith(Code::kInvalidArgument, "lies in the weights"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.sizes[1].fill(parts.w, 0); }),
              FailsWith(Code::kInvalidArgument, "read-only"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.sizes[1].launch(other.dot, parts.x, parts.w, parts.y); }),
              FailsWith(Code::kNotFound, "not this client's"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.sizes[1].launch(Kernel()); }),
              FailsWith(Code::kInvalidArgument, "size 1: item 1"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.inputs[0].sample.resize(4); }),
              FailsWith(Code::kInvalidArgument, "its sample has 4 bytes"));
  EXPECT_THAT(saving([&](ModelSpec& spec) { spec.sizes.clear(); }),
              FailsWith(Code::kInvalidArgument, "0 sizes"));
  EXPECT_EQ(must(read_file(model_path())), "old");
}

}  // namespace
}  // namespace gantry::testing

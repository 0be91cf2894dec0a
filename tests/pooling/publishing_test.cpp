// What publishing a model does to its name and its callers.
#include "tests/pooling/probe.h"

namespace gantry::testing {
namespace {

POOLING_SUITE(PublishingModels, each_device());

TEST_P(PublishingModels, ASwapFailsNoCallAndMixesNoGenerations) {
  publish();
  std::list<SteadyCaller> callers;
  for (const int rows : {1, 3, 100}) callers.emplace_back(connect(), 1000 * rows, rows);
  for (std::uint64_t generation = 2; generation <= 5; ++generation) {
    // Every other generation has other code and other sizes.
    ProbeOptions next{.factor = static_cast<int>(generation) + 1};
    if (generation % 2 == 0) next = {next.factor, {2, 32}, {}, "__syncthreads();"};
    publish(next);
    for (const SteadyCaller& caller : callers)
      ASSERT_TRUE(eventually([&] { return caller.generation == generation; }));
  }
  callers.clear();
  EXPECT_TRUE(eventually([&] { return metric("gantry_published_bytes") == listed().weights_bytes(); }));
}

TEST_P(PublishingModels, CodeThatTheOldGenerationSharesIsNotCompiledAgain) {
  publish();
  const std::uint64_t compiles = status().compiles();
  const std::uint64_t from_disk = resolutions(Resolution::kDisk);
  publish({.factor = 3});
  EXPECT_EQ(status().compiles(), compiles);
  EXPECT_EQ(resolutions(Resolution::kDisk), from_disk);
}

TEST_P(PublishingModels, EverySizeIsTimed) {
  publish({.sample = {.nap_ms = 2}});
  const v1::ModelInfo model = listed();
  ASSERT_EQ(model.sizes_size(), 3);
  for (const v1::SizeTime& size : model.sizes()) {
    EXPECT_GT(size.seconds(), 0.001);
    EXPECT_GT(size.shared_seconds(), 0);
  }
  EXPECT_EQ(model.totals().rows(), 0);
}

TEST_P(PublishingModels, NewWeightsKeepTheTimesAndNewCodeIsTimedAgain) {
  publish();
  const double first = listed().sizes(0).seconds();
  publish({.factor = 3});
  EXPECT_EQ(listed().sizes(0).seconds(), first);
  publish({.sample = {.nap_ms = 2}, .prologue = "__syncthreads();"});
  EXPECT_NE(listed().sizes(0).seconds(), first);
}

TEST_P(PublishingModels, AModelThatDoesNotCompileOrFaultsLeavesTheOldOneServing) {
  publish();
  SteadyCaller caller(connect(), 0, 2);
  Client publisher = connect();
  EXPECT_THAT(publish_probe(publisher, {.prologue = "oops;"}),
              FailsWith(Code::kInvalidArgument, "item 0 (launch probe)"));
  EXPECT_THAT(publish_probe(publisher, {.sample = {.traps = 1}}),
              FailsWith(Code::kAborted, "while the sample ran"));
  // The weights are read-only, so passes that run at once cannot meet there.
  EXPECT_THAT(publish_probe(publisher, {.prologue = "*factor = 2;"}),
              FailsWith(Code::kAborted, "while the sample ran"));
  EXPECT_TRUE(caller.goes_on());
  EXPECT_EQ(listed().generation(), 1);
  EXPECT_EQ(status().worker_restarts(), 2);
  EXPECT_TRUE(eventually([&] { return metric("gantry_published_bytes") == listed().weights_bytes(); }));
}

TEST_P(PublishingModels, AWrongAnswerToTheSampleAtAnySizeIsRefused) {
  Client client = connect();
  const Kernel half = must(client.kernel({.code = R"(__global__ void half_of(const float* x, float* y) {
                                                       y[blockIdx.x] = x[blockIdx.x] / 2 + (blockIdx.x == 5);
                                                     })",
                                          .entry = "half_of",
                                          .params = {"ptr x", "ptr y"}}));
  const auto x = must(client.buffer<float>(8));
  const auto y = must(client.buffer<float>(8));
  const auto row = [](float value) {
    const auto bytes = std::bit_cast<std::array<std::byte, 4>>(value);
    return std::vector(bytes.begin(), bytes.end());
  };
  ModelSpec spec{.inputs = {{{"x"}, x, row(3)}}, .outputs = {{{"y"}, y, row(1.51F)}}};
  spec.sizes[4].launch(half, x, y).grid(4);
  EXPECT_OK(publish_spec(client, "half", spec));
  spec.sizes[8].launch(half, x, y).grid(8);
  EXPECT_THAT(publish_spec(client, "half", spec),
              FailsWith(Code::kFailedPrecondition,
                        "size 8: the sample's answer is wrong: output 'y', row 5, element 0 is 2.5"));
  spec.tolerance = 0.001;
  EXPECT_THAT(publish_spec(client, "half", spec), FailsWith(Code::kFailedPrecondition, "size 4"));
  // This one keeps the first generation's times, and must still run its sample.
  spec.sizes.erase(8);
  EXPECT_THAT(publish_spec(client, "half", spec), FailsWith(Code::kFailedPrecondition, "size 4"));
  EXPECT_EQ(listed().generation(), 1);
}

TEST_P(PublishingModels, TheLastRowOfAnAnswerThatTakesSeveralStepsIsCheckedToo) {
  constexpr std::size_t kWidth = 100'000;
  Client client = connect();
  const Kernel spoil = must(client.kernel({.code = "__global__ void spoil(char* y, int at) { y[at] = 1; }",
                                           .entry = "spoil",
                                           .params = {"ptr y", "i32 at"}}));
  const auto x = must(client.buffer<float>(5));
  const auto y = must(client.buffer<std::uint8_t>(5 * kWidth));
  ModelSpec spec{.inputs = {{{"x"}, x}},
                 .outputs = {{{"y", ScalarType::kU8, {kWidth}}, y, std::vector<std::byte>(kWidth)}}};
  spec.sizes[5].fill(y, std::uint8_t{0});
  EXPECT_OK(publish_spec(client, "wide", spec));
  spec.sizes[5].launch(spoil, y, static_cast<int>(5 * kWidth - 1)).grid(1);
  EXPECT_THAT(publish_spec(client, "wide", spec),
              FailsWith(Code::kFailedPrecondition, "row 4, element 99999 is 1"));
}

TEST_P(PublishingModels, ModelsAndWeightsShareOneSetOfNames) {
  Client client = connect();
  const std::array<std::byte, 4> bytes{};
  const std::array tensors{TensorData{"w", ScalarType::kF32, {1}, bytes}};
  ASSERT_OK(client.publish("weights", tensors));
  ASSERT_OK(publish_probe(client));
  EXPECT_THAT(publish_probe(client, {}, "weights"), FailsWith(Code::kFailedPrecondition, "names weights"));
  EXPECT_THAT(client.publish("probe", tensors), FailsWith(Code::kFailedPrecondition, "names a model"));
  EXPECT_THAT(client.model("weights"), FailsWith(Code::kNotFound, "names weights"));
  EXPECT_THAT(client.open("probe"), FailsWith(Code::kNotFound, "names a model"));
  EXPECT_THAT(publish_dot(client, "probe"),
              FailsWith(Code::kFailedPrecondition, "input 0 was 'asked' i32 [3]"));

  Prober caller(connect());
  ASSERT_OK(client.unpublish("probe"));
  EXPECT_EQ(caller.submit({{1}}).wait().code(), Code::kNotFound);
  EXPECT_OK(client.publish("probe", tensors));
}

TEST_P(PublishingModels, AnAdministratorPublishesForAnotherIdentity) {
  Client client = connect();
  const TemporaryFolder folder = must(TemporaryFolder::create());
  const std::string path = folder.path() / "dot.model";
  ASSERT_OK(save_dot(client, path));
  EXPECT_THAT(client.publish("dot", path, {"root"}), FailsWith(Code::kInvalidArgument, "not an identity"));
  ASSERT_OK(client.publish("dot", path, {"cert:game"}));
  EXPECT_EQ(listed().identity(), "cert:game");
  EXPECT_EQ(client.model("dot").status().code(), Code::kNotFound);
  EXPECT_EQ(client.unpublish("dot").code(), Code::kNotFound);
  EXPECT_OK(client.unpublish("dot", {"cert:game"}));
}

TEST_P(PublishingModels, TwoPublishersAtOnceGetAGenerationEach) {
  start();
  std::array<std::uint64_t, 2> generations{};
  {
    std::list<std::jthread> publishers;
    for (int i = 0; i < 2; ++i) {
      publishers.emplace_back([&, i] {
        Client client = connect();
        generations.at(i) = must(publish_probe(client, {.factor = 10 + i}));
      });
    }
  }
  EXPECT_THAT(generations, ::testing::UnorderedElementsAre(1, 2));
  EXPECT_EQ(Prober(connect()).ask({1}).product, generations[0] == 2 ? 10 : 11);
}

}  // namespace
}  // namespace gantry::testing

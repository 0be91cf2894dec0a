// Models with relocations, recorded kernels and an origin. tests/cards has more of them, on the stand-in
// driver.
#include "tests/model_file/recorded.h"

#include <nlohmann/json.hpp>

#include "tests/model_file/fixture.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;

class RecordedFile : public CacheTest {
 protected:
  // The same model, with CUDA C++ in place of the cubin and a bias of 5.
  static RecordedModel from_source() {
    std::string source(kRecordedSource);
    constexpr std::string_view kVariable = R"(extern "C" __device__ const volatile float bias = 1)";
    source.replace(source.find(kVariable), kVariable.size(), "constexpr float bias = 5");
    RecordedModel model(source, "");
    model.contents.mutable_model()->clear_origin();
    model.contents.clear_variables();
    for (v1::ModelKernel& kernel : *model.contents.mutable_kernels()) kernel.set_recorded(false);
    return model;
  }
};
INSTANTIATE_TEST_SUITE_P(, RecordedFile, every_setting(), ::testing::PrintToStringParamName());

TEST_P(RecordedFile, ACubinRunsWithItsRelocationsAndItsVariableAndIsSentOnce) {
  if (!on_gpu() || !has_toolkit()) GTEST_SKIP() << "it needs a GPU and the CUDA toolkit";
  const std::string target = status().device().target();
  const RecordedModel model(compiled(target, kRecordedSource).code(), target);
  Client client = connect();
  ASSERT_OK(client.publish("net", model.save(path("net.model"), 10)));
  EXPECT_THAT(answers_of_recorded(client), ElementsAre(15, 25));
  const std::uint64_t uploaded = status().uploaded_code_bytes();

  ASSERT_OK(client.publish("net", model.save(path("net.model"), 100)));
  EXPECT_THAT(answers_of_recorded(client), ElementsAre(105, 205));
  EXPECT_EQ(status().uploaded_code_bytes(), uploaded);
  EXPECT_EQ(metric("gantry_cache_modules"), 1);

  output_of({"evict", "--all"});
  EXPECT_THAT(answers_of_recorded(client), ElementsAre(105, 205));
  ASSERT_OK(client.unpublish("net"));
  EXPECT_TRUE(eventually([&] { return status().recorded_code_bytes() == 0; }));
  EXPECT_EQ(status().worker_restarts(), 0);
}

TEST_P(RecordedFile, RelocationsGiveSourceKernelsStructsThatHoldPointers) {
  Client client = connect();
  ASSERT_OK(client.publish("net", from_source().save(path("net.model"), 10)));
  EXPECT_THAT(answers_of_recorded(client), ElementsAre(15, 25));
}

TEST_P(RecordedFile, SavingAModelRenumbersTheBuffersOfRelocations) {
  Client client = connect();
  const Kernel scale = must(client.kernel({.code = from_source().contents.code(0),
                                           .entry = "recorded_scale",
                                           .params = {"bytes1 p0", "bytes24 p1"}}));
  const auto weight = must(client.buffer<float>(1));
  const auto y = must(client.buffer<float>(1));
  const auto x = must(client.buffer<float>(1));
  ASSERT_OK(client.write(weight, std::array{3.0F}));
  ModelSpec spec{.inputs = {{.tensor = {.name = "x", .shape = {1}}, .rows = x}},
                 .outputs = {{.tensor = {.name = "y", .shape = {1}}, .rows = y}},
                 .weights = {weight}};
  spec.sizes[1].launch(scale, Arg::bytes_of('a'),
                       Struct(std::array<std::uint64_t, 3>{}).point(0, x).point(8, weight).point(16, y));
  ASSERT_OK(client.save_model(path("net.model"), spec));
  ASSERT_OK(client.publish("net", path("net.model")));
  EXPECT_THAT(answers_of_recorded(client), ElementsAre(3, 6));
}

TEST_P(RecordedFile, AnotherArchitectureIsRefusedBeforeAnyCodeIsSent) {
  // The daemon would refuse this code too, but for another reason.
  const std::string file = RecordedModel("no cubin", "sm_50").save(path("net.model"), 1);
  const v1::Device device = status().device();
  const std::string here =
      on_gpu() ? fmt::format("has {0} ({1}); export it again on an {1} GPU", device.name(), device.target())
               : "runs on the CPU";
  EXPECT_THAT(connect().publish("net", file),
              FailsWith(Code::kFailedPrecondition, "recorded on Some GPU (sm_50), and the daemon " + here));
}

TEST_P(RecordedFile, ShowGivesTheOriginAndTheBytesOfCode) {
  Command shown({beside_this_program("gantry"), "pack", "--show",
                 RecordedModel("12345", "sm_90").save(path("net.model"), 1)});
  ASSERT_EQ(shown.exit_status(), 0) << shown.errors();
  const auto json = nlohmann::ordered_json::parse(shown.out());
  EXPECT_EQ(
      json["origin"].dump(),
      R"({"architecture":"sm_90","gpu":"Some GPU","cuda_version":12080,"framework":"Some framework 1.0"})");
  EXPECT_EQ(json["code_bytes"], 5);
  EXPECT_EQ(json["kernels"][0]["recorded"], true);
  EXPECT_EQ(json["variables"].dump(), R"([{"symbol":"bias","code":0,"bytes":4}])");
}

TEST(RecordedContents, AVariableNeedsARecordedKernelAndAnOriginNeedsAnArchitecture) {
  const auto folder = must(TemporaryFolder::create());
  const auto verdict = [&](const RecordedModel& model) {
    return save_with_weights(folder.path() / "net.model", model.contents, "");
  };
  RecordedModel model("code", "sm_90");
  model.contents.mutable_variables(0)->set_code(1);
  EXPECT_THAT(verdict(model), IsInvalid("variable 'bias' is in the code of no recorded kernel"));
  EXPECT_THAT(verdict({"code", ""}), IsInvalid("names no architecture"));
  EXPECT_THAT(verdict({"code", "sm\n90"}), IsInvalid("no control characters"));
}

}  // namespace
}  // namespace gantry::testing

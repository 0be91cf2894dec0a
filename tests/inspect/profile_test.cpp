// `gantry profile`, and the table of a profile.
#include <nlohmann/json.hpp>

#include "client/job/timing.h"
#include "common/batch_format.h"
#include "common/model/file.h"
#include "tests/inspect/command.h"
#include "tests/support/models.h"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(ProfileTable, HasALineForEachItemAndATotal) {
  const std::vector<ItemProfile> profile{
      {.index = 0, .name = "copy", .time = 1500ns, .share = 0.01},
      {.index = 1,
       .name = "linear\n",
       .time = 148500ns,
       .share = 0.99,
       .grid = {64, 2, 1},
       .block = {256, 1, 1},
       .shared_bytes = 4096,
       .registers = 72,
       .occupancy = 0.375},
      {.index = 2, .name = "on_host", .grid = {1, 1, 3}, .block = {1, 1, 1}}};
  EXPECT_EQ(to_string(profile),
            R"(ITEM  NAME             TIME  SHARE   GRID  BLOCK  SHARED  REGISTERS  OCCUPANCY
   0  copy          1.50 us   1.0%      -      -       -          -          -
   1  linear\x0a  148.50 us  99.0%   64x2    256    4096         72        38%
   2  on_host       0.00 us   0.0%  1x1x3      1       0          -          -
      total       150.00 us
)");
  EXPECT_EQ(to_string(std::span<const ItemProfile>()), "");
}

TEST(TypicalTime, IsTheMedianOrForACoarseClockTheMeanAroundIt) {
  const std::vector<std::chrono::nanoseconds> times{1000ns, 90'000ns, 2000ns, 1000ns, 1000ns};
  EXPECT_EQ(job::typical_time(times), 1000ns);
  EXPECT_EQ(job::typical_time(times, 1000ns), 1250ns);
}

class ProfileCommand : public DaemonTest {
 protected:
  std::string path(std::string_view name) { return daemon().folder() / name; }
  std::string put(std::string_view name, std::string_view text) {
    EXPECT_OK(write_file(path(name), text));
    return path(name);
  }
  // Its kernel faults unless `x` holds `wanted`.
  std::string job_of(const std::string& steps, const std::string& more = "") {
    return put("job.json", "{" + more +
                               R"json("kernels": {"insist": {"params": ["ptr x", "i32 wanted"], "code":
      "__global__ void insist(int* x, int wanted) { if (*x != wanted) __trap(); }"}},
      "buffers": {"x": {"type": "i32", "count": 1}}, "steps": [)json" +
                               steps + "]}");
  }
  std::string profile(const std::vector<std::string>& arguments, int exit_status = 0) {
    std::vector<std::string> all{"profile", "--runs=3", "--transport",
                                 GetParam().transport == Transport::kGrpc ? "grpc" : "shm"};
    all.insert(all.end(), arguments.begin(), arguments.end());
    return run_gantry(daemon(), all, exit_status);
  }
  nlohmann::json batches(std::vector<std::string> arguments) {
    arguments.emplace_back("--json");
    return nlohmann::json::parse(profile(arguments)).at("batches");
  }
  static std::vector<std::string> names_in(const nlohmann::json& list) {
    std::vector<std::string> names;
    for (const auto& each : list) names.push_back(each.at("name"));
    return names;
  }
};
INSTANTIATE_TEST_SUITE_P(, ProfileCommand, every_setting(), ::testing::PrintToStringParamName());

TEST_P(ProfileCommand, AJobsBatchesAreProfiledAfterItsSetUpAndWithoutTheirDeadlines) {
  const std::string file = job_of(R"(
    {"batch": [{"fill": "x", "value": 7}], "weight": 0},
    {"launch": "insist", "args": {"x": "x", "wanted": 7}, "start_within_us": 0},
    {"read": "x"}, {"call": "absent", "inputs": {}},
    {"name": "both", "batch": [{"fill": "x", "value": 8},
                               {"launch": "insist", "grid": [2, 3], "block": [4], "args": {"x": "x", "wanted": 8}}]})");
  const auto found = batches({file, "--trace", path("trace.json")});
  ASSERT_THAT(names_in(found), ElementsAre("1: launch insist", "both"));
  const auto& items = found[1]["items"];
  ASSERT_THAT(names_in(items), ElementsAre("fill", "insist"));
  EXPECT_EQ(items[1]["grid"], "[2, 3, 1]"_json);
  EXPECT_EQ(items[1]["registers"] > 0, on_gpu());
  EXPECT_NEAR(items[0]["time_us"].get<double>() + items[1]["time_us"].get<double>(), found[1]["total_us"],
              1e-6);
  EXPECT_EQ(found[1]["runs"], 3);
  EXPECT_EQ(found[1]["replayed"], true);
  EXPECT_EQ(found[1]["disturbed"], false);

  nlohmann::json slices;
  const auto trace = nlohmann::json::parse(must(read_file(path("trace.json"))));
  for (const auto& event : trace.at("traceEvents")) {
    if (event["ph"] == "X" && event["pid"] == 2) slices.push_back(event);
  }
  ASSERT_THAT(names_in(slices), ElementsAre("both", "fill", "insist"));
  EXPECT_EQ(slices[2]["args"], items[1]);
  EXPECT_LE(slices[2]["ts"].get<double>() + slices[2]["dur"].get<double>(), slices[0]["dur"].get<double>());
}

TEST_P(ProfileCommand, TheTextSaysHowMeasuringChangesTheTimesAndThatACheckedJobRunsUnchecked) {
  EXPECT_THAT(
      profile({job_of(R"({"launch": "insist", "args": {"x": "x", "wanted": 0}})", R"("check": true,)")}),
      AllOf(HasSubstr("runs unchecked"), ContainsRegex("0  insist .* us +100.0%"),
            ContainsRegex("Without profiling, replayed: [0-9.]+ us back to back"),
            HasSubstr("do not overlap")));
}

// The kernel faults unless each row has the sample, and the weights have arrived.
TEST_P(ProfileCommand, ADescriptionAndItsModelFileRunEachSizeOnTheSample) {
  const std::string description = put("model.json", R"json({
    "kernels": {"k": {"params": ["ptr lists", "ptr w", "ptr y"], "code":
      "__global__ void k(float** lists, float* w, float* y) { if (lists[0][blockIdx.x] != 3 || w[1] != 5 || *y != 12) __trap(); }"}},
    "buffers": {"v": {"type": "f32", "values": [4]}, "w": {"type": "f32", "values": [0, 5]},
                "lists": {"type": "u64", "count": 1}, "t": {"type": "f32", "count": 1, "fill": 1}},
    "model": {"inputs": {"x": {"type": "f32", "shape": [1]}}, "outputs": {"y": {"type": "f32", "shape": [1]}},
              "sample": {"inputs": {"x": [3]}},
              "sizes": {"1": [{"copy": "v", "to": "y"}],
                        "8": [{"fill": "lists", "addresses": ["x"]},
                              {"matmul": "t", "a": "x", "b": "v", "m": 1, "n": 1, "k": 1}, {"copy": "t", "to": "y"},
                              {"launch": "k", "grid": [8], "args": {"lists": "lists", "w": "w", "y": "y"}}]}}})json");
  EXPECT_THAT(names_in(batches({description})), ElementsAre("size 1", "size 8"));
  run_gantry(daemon(), {"pack", description, "-o", path("packed.model")});
  const auto found = batches({path("packed.model"), "--size", "8"});
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0]["size"], 8);
  EXPECT_THAT(names_in(found[0]["items"]), ElementsAre("fill", "fill", "matmul", "copy", "k"));
  EXPECT_THAT(profile({description, "--size", "2"}, 2), HasSubstr("no size 2; its sizes are 1, 8"));
}

TEST_P(ProfileCommand, AModelWhoseItemsNameWhatItLacksIsRefused) {
  Client client = connect();
  ASSERT_OK(save_dot(client, path("dot.model")));
  const v1::ModelContents whole = must(model::File::open(path("dot.model"))).contents();
  constexpr std::size_t kKernelAt = offsetof(wire::LaunchItem, kernel);
  constexpr std::size_t kBufferAt = sizeof(wire::LaunchItem) + 10;
  for (const auto& [at, words] :
       {std::pair{kKernelAt, "no such kernel"}, {kBufferAt, "no such buffer"}, {0, "malformed"}}) {
    v1::ModelContents contents = whole;
    contents.mutable_model()->mutable_sizes(0)->mutable_items()->at(at) = 99;
    ASSERT_OK(model::save(path("bad.model"), contents,
                          [](const model::WeightsSink& /*sink*/) { return Status(); }));
    EXPECT_THAT(profile({path("bad.model")}, 1), AllOf(HasSubstr("size 1: item 0"), HasSubstr(words)));
  }
}

TEST_P(ProfileCommand, WhatCannotBeProfiledIsRefusedWithTheCause) {
  EXPECT_THAT(profile({"dot"}, 2), HasSubstr("To profile a published model, give its model file"));
  EXPECT_THAT(profile({job_of(R"({"call": "dot", "inputs": {}})")}, 2), HasSubstr("only calls models"));
  EXPECT_THAT(profile({path("absent.json")}, 2), HasSubstr("No such file"));
  const std::string file =
      job_of(R"({"launch": "insist", "block": [5000], "args": {"x": "x", "wanted": 0}})");
  EXPECT_THAT(profile({file, "--size=1"}, 2), HasSubstr("--size is for a model"));
  EXPECT_THAT(profile({file, "-o", file}, 2), HasSubstr("--trace names"));
  EXPECT_THAT(profile({file}, 1), ContainsRegex("steps.0.: .*5000"));
}

}  // namespace
}  // namespace gantry::testing

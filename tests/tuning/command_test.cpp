// `gantry tune`, the samples of docs/tuning.md, and the example's tuning.
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {

std::span<const EmbeddedFile> tuning_page();

namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class TuneCommand : public CacheTest {
 protected:
  void SetUp() override {
    CacheTest::SetUp();
    setenv("GANTRY_TUNING_DIR", path("store").c_str(), 1);
  }
  void TearDown() override {
    unsetenv("GANTRY_TUNING_DIR");
    CacheTest::TearDown();
  }

  // Gives each line that `gantry tune --json` prints.
  std::vector<nlohmann::json> results_of(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"tune", "--json"});
    std::vector<nlohmann::json> results;
    std::istringstream lines(output_of(arguments));
    for (std::string line; std::getline(lines, line);) results.push_back(nlohmann::json::parse(line));
    return results;
  }

  // Row r of `y` becomes row r - SHIFT of `x`, plus STEP, after a nap. A row of zeros in `x` faults.
  void save_kernel() const {
    std::filesystem::create_directory(path("include"));
    save("include/step.h", "#define STEP 1");
    save("next.cu", R"(#include <step.h>
                       __global__ void next(float* y, const float* x, int ms, int shift) {
                         for (int i = 0; i < ms; ++i) __nanosleep(1000000);
                         if (x[blockIdx.x] == 0) __trap();
                         y[blockIdx.x] = x[(blockIdx.x + shift) % gridDim.x] + STEP;
                       })");
  }
  static constexpr std::string_view kKernels = R"("kernels": {"next": {"source": "next.cu",
      "options": ["-Iinclude"], "params": ["ptr y", "ptr x", "i32 ms", "i32 shift"]}})";
};
INSTANTIATE_TEST_SUITE_P(, TuneCommand, each_device(), ::testing::PrintToStringParamName());

TEST_P(TuneCommand, EachStepIsTunedOnWhatEarlierStepsMadeAndTheTunedJobRunsElsewhere) {
  save_kernel();
  const std::string job = save("job.json", "{" + std::string(kKernels) + R"(,
    "buffers": {"a": {"type": "f32", "count": 2}, "b": {"type": "f32", "count": 2}, "c": {"type": "f32", "count": 2}},
    "steps": [
      {"batch": [{"fill": "a", "value": 5}]},
      {"launch": "next", "name": "first", "grid": [2], "args": {"y": "b", "x": "a", "ms": "=MS", "shift": 0},
       "tune": {"candidates": {"MS": [30, 0, 3000000000]}}},
      {"batch": [{"launch": "next", "grid": ["=BLOCKS"], "args": {"y": "c", "x": "b", "ms": "=MS", "shift": 0}}],
       "tune": {"candidates": [{"MS": [20, 1], "BLOCKS": 2}, {"MS": 0, "BLOCKS": 1}], "outputs": ["c"]}},
      {"read": "c"}]})");
  std::filesystem::create_directory(path("out"));
  const auto results = results_of({job, "-o", path("out/tuned.json")});
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0]["step"], 1);
  EXPECT_EQ(results[0]["settings"]["MS"], 0);
  EXPECT_THAT(results[0]["candidates"][2]["message"].get<std::string>(), HasSubstr("does not fit i32"));
  EXPECT_EQ(results[1]["best"], 1);
  EXPECT_EQ(results[1]["candidates"][2]["error"], "DATA_LOSS");

  const auto tuned = nlohmann::json::parse(must(read_file(path("out/tuned.json"))));
  EXPECT_EQ(tuned["steps"][2]["batch"][0]["args"]["ms"], 1);
  EXPECT_FALSE(tuned["steps"][2].contains("tune"));
  for (const std::string& file : {job, path("out/tuned.json").string()})
    EXPECT_THAT(output_of({"run", file}), HasSubstr(R"({"values": [7, 7]})"));

  Command again = gantry({"tune", job});
  EXPECT_EQ(again.exit_status(), 0);
  EXPECT_THAT(again.out(), HasSubstr("steps[2]: the fastest of 3 candidates is MS=1 BLOCKS=2 (stored)"));
  EXPECT_THAT(again.out(), HasSubstr("MS=0 BLOCKS=1: its outputs differ: element 1 of buffer 'c' is 0"));
  EXPECT_EQ(again.errors(), "");
  Command afresh = gantry({"tune", job, "--remeasure", "--tolerance", "10"});
  EXPECT_EQ(afresh.exit_status(), 0);
  EXPECT_THAT(afresh.out(), HasSubstr("is MS=0 BLOCKS=1\n"));
  EXPECT_THAT(afresh.errors(), HasSubstr("steps[1]: compiling\nsteps[1]: checking\n"));
}

TEST_P(TuneCommand, EachSizeOfAModelHasItsOwnWinnerAndRowsThatDiffer) {
  save_kernel();
  const std::string description = save("model.json", "{" + std::string(kKernels) + R"m(, "model": {
    "inputs": {"x": {"type": "f32", "shape": [1]}}, "outputs": {"y": {"type": "f32", "shape": [1]}},
    "sample": {"inputs": {"x": [3]}, "outputs": {"y": [4]}},
    "tune": {"candidates": {"SHIFT": [0, 1]}},
    "sizes": {
      "1": [{"launch": "next", "args": {"y": "y", "x": "x", "ms": "=30 * (1 - SHIFT)", "shift": "=SHIFT"}}],
      "2": [{"launch": "next", "grid": [2], "args": {"y": "y", "x": "x", "ms": 0, "shift": 0}}],
      "4": [{"launch": "next", "grid": ["=size"],
             "args": {"y": "y", "x": "x", "ms": "=5 * (1 - SHIFT)", "shift": "=SHIFT"}}]}}})m");
  const auto results = results_of({description, "-o", path("tuned.json")});
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0]["settings"]["SHIFT"], 1);
  EXPECT_EQ(results[1]["size"], 4);
  EXPECT_EQ(results[1]["candidates"][1]["error"], "DATA_LOSS");
  EXPECT_THAT(must(read_file(path("tuned.json"))), Not(HasSubstr("SHIFT")));
  for (const std::string& file : {description, path("tuned.json").string()})
    EXPECT_THAT(output_of({"pack", file, "-o", path("next.model")}), HasSubstr("3 sizes"));
}

TEST_P(TuneCommand, AWrongFileIsAUsageErrorAndAFailedTuningWritesNothing) {
  save_kernel();
  const auto outcome = [&](std::string_view step) {
    const std::string job = fmt::format(
        R"({{{}, "buffers": {{"a": {{"type": "f32", "count": 1}}}}, "steps": [{}]}})", kKernels, step);
    Command command = gantry({"tune", save("job.json", job), "-o", path("tuned.json"), "--quiet"});
    const int status = command.exit_status();
    return fmt::format("{} {}", status, command.errors());
  };
  EXPECT_THAT(outcome(R"({"read": "a"})"), ::testing::ContainsRegex("^2 .*nothing to tune"));
  EXPECT_THAT(outcome(R"({"launch": "=K", "tune": {"candidates": {"K": ["next", "other"]}}})"),
              ::testing::ContainsRegex("^2 .*with K=other: launch: .other. is not one of the job's kernels"));
  EXPECT_THAT(outcome(R"({"launch": "next", "args": {"y": "a", "x": "a", "ms": "=MS", "shift": 0},
                          "tune": {"candidates": {"MS": 0}}})"),
              ::testing::ContainsRegex("^1 .*no candidate runs"));
  EXPECT_FALSE(std::filesystem::exists(path("tuned.json")));
}

// A block that starts with a comment is the file of that name. A comment on a command is part of what it
// prints.
TEST_P(TuneCommand, TheManualsCommandsPrintWhatItSays) {
  std::istringstream page{std::string(tuning_page().front().text)};
  int commands = 0;
  for (std::string line, name, text; std::getline(page, line);) {
    if (line.starts_with("// ") && name.empty()) name = line.substr(3);
    if (line == "```" && !name.empty()) save(std::exchange(name, {}), std::exchange(text, {}));
    if (!name.empty()) text += line + "\n";
    if (!line.starts_with("gantry ")) continue;
    std::istringstream words(line.substr(std::strlen("gantry ")));
    std::vector<std::string> arguments;
    for (std::string word; words >> word && word != "#";)
      arguments.push_back(word.find('.') != word.npos ? path(word).string() : word);
    EXPECT_THAT(output_of(arguments), HasSubstr(line.substr(line.find("# ") + 2))) << line;
    ++commands;
  }
  EXPECT_EQ(commands, 5);
}

TEST_P(TuneCommand, TheExamplePrintsTheLinesOfItsLadder) {
  Command example({beside_this_program("gantry-example"), "--runtime-dir", options().runtime_dir, "--tune",
                   "alone", "--max-positions", "1"});
  ASSERT_EQ(example.exit_status(), 0) << example.errors();
  EXPECT_THAT(example.out(), ::testing::ContainsRegex("\n    [{]1, [{][0-9, ]+[}][}],  // [0-9.]+ us"));
}

}  // namespace
}  // namespace gantry::testing

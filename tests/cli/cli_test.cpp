// The real `gantry`, against a real daemon on the host device.
#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "client/src/local_daemon.h"
#include "common/descriptor.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensor_files.h"

namespace gantry {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

struct Outcome {
  int exit_status = 0;
  std::vector<std::string> lines{};
  std::string errors{};
};

class Cli : public testing::Test {
 protected:
  Outcome gantry(std::vector<std::string> arguments) {
    const auto create = [&](const char* name) {
      return Descriptor(open(path(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    };
    const Descriptor out = create("out");
    const Descriptor errors = create("errors");
    arguments.insert(arguments.begin(), beside_this_program("gantry"));
    Process process = must(Process::spawn(arguments, {.descriptors = {{out.get(), 1}, {errors.get(), 2}}}));
    Outcome outcome{.exit_status = process.wait(), .errors = must(read_file(path("errors")))};
    std::istringstream printed(must(read_file(path("out"))));
    for (std::string line; std::getline(printed, line);) outcome.lines.push_back(line);
    return outcome;
  }

  std::string path(std::string_view name) const { return folder_.path() / name; }
  std::string save(std::string_view name, std::string_view text) {
    EXPECT_OK(write_file(path(name), text));
    return path(name);
  }

 private:
  TemporaryFolder folder_ = must(TemporaryFolder::create());
};

TEST_F(Cli, PrintsItsVersion) {
  const Outcome outcome = gantry({"--version"});
  EXPECT_EQ(outcome.exit_status, 0);
  EXPECT_THAT(outcome.lines, ElementsAre("gantry " GANTRY_VERSION));
}

TEST_F(Cli, AWrongCommandLineExitsWith2AndNamesTheMistake) {
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{}, "status"},
      {{"stauts"}, "stauts"},
      {{"status", "--keep-going"}, "--keep-going"},
      {{"run"}, "JOB"},
      {{"run", "job.json", "--transport", "tcp"}, "tcp"},
      {{"run", "job.json", "--max-job-bytes", "-1"}, "--max-job-bytes"}};
  for (auto [arguments, mistake] : cases) {
    arguments.insert(arguments.begin(), {"--runtime-dir", path("nowhere")});
    const Outcome outcome = gantry(arguments);
    EXPECT_EQ(outcome.exit_status, 2) << mistake;
    EXPECT_THAT(outcome.errors, HasSubstr(mistake));
    EXPECT_THAT(outcome.lines, IsEmpty());
  }
}

TEST_F(Cli, WithoutADaemonExitsWith1AndSaysWhereItLooked) {
  const std::string job = save("job.json", R"({"steps": []})");
  const std::string nowhere = path("nowhere");
  for (const Outcome& outcome :
       {gantry({"--runtime-dir", nowhere, "status"}), gantry({"status", "--json", "--runtime-dir", nowhere}),
        gantry({"run", job, "--runtime-dir", nowhere}),
        gantry({"run", job, "--runtime-dir", nowhere, "--transport", "grpc"})}) {
    EXPECT_EQ(outcome.exit_status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr(nowhere));
    EXPECT_THAT(outcome.lines, IsEmpty());
  }
}

TEST_F(Cli, AFileThatIsNotAJobExitsWith2BeforeLookingForADaemon) {
  const auto expect_refusal = [&](const std::string& job, const std::string& message) {
    const Outcome outcome = gantry({"--runtime-dir", path("nowhere"), "run", job, "--max-job-bytes", "30"});
    EXPECT_EQ(outcome.exit_status, 2);
    EXPECT_THAT(outcome.errors, AllOf(HasSubstr(job), HasSubstr(message)));
    EXPECT_THAT(outcome.lines, IsEmpty());
  };
  expect_refusal(path("absent.json"), "No such file");
  expect_refusal(save("job.json", "{\n\"steps\": [}"), "line 2, column 11");
  expect_refusal(save("job.json", R"({"steps": [{"read": 1}]})"), "steps[0].read: expected a string");
  expect_refusal(save("job.json", std::string(31, ' ')), "RESOURCE_EXHAUSTED");
}

class CliRun : public Cli, public testing::WithParamInterface<const char*> {
 protected:
  Outcome ask(std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--runtime-dir", daemon_.options().runtime_dir});
    return gantry(std::move(arguments));
  }

  Outcome run(std::string_view steps, bool keep_going = false) {
    save("kernels.cu", R"(
      __global__ void saxpy(float* y, const float* x, float a, int n) {
        GANTRY_ASSUME(n);
        if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
      }
      struct Pair { unsigned char low, high; };
      __global__ void store(unsigned long long* out, unsigned long long v, Pair pair, int* none, float f, bool b) {
        const unsigned long long values[] = {v, pair.low + 256ull * pair.high, none == nullptr, f < -3e38f, b, K};
        for (int i = 0; i < 6; ++i) out[i] = values[i];
      })");
    const std::string definitions = R"(
      "kernels": {
        "saxpy": {"source": "kernels.cu", "params": ["ptr y", "ptr x", "f32 a", "i32 n"], "options": ["-DK=0"]},
        "store": {"source": "kernels.cu",
                  "params": ["ptr out", "u64 v", "bytes2 pair", "ptr none", "f32 f", "bool b", "const i32 K"]},
        "lost": {"source": "lost.cu", "params": []},
        "module": {"source": "module.ptx", "params": []},
        "undeclared": {"code": "", "params": ["float x"]}},
      "buffers": {
        "x": {"type": "f32", "values": [1, 2, 3, 4]},
        "y": {"type": "f32", "count": 4, "fill": 1},
        "in": {"type": "f32", "values": [0.1, "nan", "-inf", 8], "host": true},
        "out": {"type": "f32", "count": 4, "fill": 0.5, "host": true},
        "wide": {"type": "u64", "count": 7},
        "overflowing": {"type": "i8", "values": [0, 128]},
        "vast": {"type": "f64", "count": 2305843009213693953},
        "untyped": {"type": "float", "count": 1}})";
    const std::string job = save("job.json", fmt::format(R"({{{}, "steps": [{}]}})", definitions, steps));
    std::vector<std::string> arguments{"run", job, "--transport", GetParam()};
    if (keep_going) arguments.emplace_back("--keep-going");
    return ask(arguments);
  }

 private:
  detail::LocalDaemon daemon_ = must(detail::LocalDaemon::start("host"));
};

TEST_P(CliRun, PrintsALineForEachStepAndStatusCountsThem) {
  const Outcome outcome = run(R"(
    {"specialize": "saxpy", "args": {"y": "y", "x": "x", "a": 2, "n": 4}, "hints": {"x": 4}},
    {"launch": "saxpy", "block": [32], "args": {"y": "y", "x": "x", "a": 2, "n": 4}, "hints": {"x": 4}},
    {"batch": [{"launch": "saxpy", "block": [2], "hints": {"x": 4},
                "args": {"y": "y", "x": {"buffer": "x", "offset": 8}, "a": 1, "n": 4}}], "repeat": 3},
    {"read": "y"}, {"read": "y", "first": 1, "count": 2}, {"read": "y", "first": 4})");
  EXPECT_EQ(outcome.exit_status, 0);
  const std::string rest = R"(, "hints": {"y": 16, "x": 4, "n": 4}, "pdl": false})";
  EXPECT_THAT(outcome.lines,
              ElementsAre(R"({"resolved": "compiled")" + rest, HasSubstr(rest),
                          R"({"launches": [{"resolved": "site")" + rest + "]}",
                          R"({"values": [12, 17, 7, 9]})", R"({"values": [17, 7]})", R"({"values": []})"));

  const Outcome text = ask({"status"});
  EXPECT_EQ(text.exit_status, 0);
  EXPECT_THAT(text.lines, testing::IsSupersetOf({ContainsRegex("^device +host"),
                                                 ContainsRegex("^miss +compiled +1 +[0-9.]+ ms")}));
  const auto status = nlohmann::json::parse(ask({"status", "--json"}).lines.at(0));
  EXPECT_EQ(status["serving"], true);
  EXPECT_EQ(status["device"]["kind"], "host");
  EXPECT_EQ(status["variants"], 1);
  EXPECT_GE(status["resolutions"]["site"]["count"], 3);
  EXPECT_GT(status["resolutions"]["compiled"]["mean_seconds"], 0);
}

TEST_P(CliRun, PassesEveryKindOfArgumentExactly) {
  const Outcome outcome = run(R"(
    {"launch": "store", "args": {"out": {"buffer": "wide", "offset": 8}, "v": 18446744073709551615,
                                 "pair": [1, 2], "none": null, "f": "-inf", "b": true, "K": 5}},
    {"read": "wide"})");
  EXPECT_THAT(outcome.lines, ElementsAre(HasSubstr("compiled"),
                                         R"({"values": [0, 18446744073709551615, 513, 1, 1, 1, 5]})"));
}

TEST_P(CliRun, CopiesAndFillsHostBuffers) {
  const Outcome outcome = run(R"({"read": "out", "count": 1},
    {"batch": [{"copy": "in", "to": "x"}, {"copy": "x", "to": "out"}, {"fill": "in", "value": -2}]},
    {"read": "out"}, {"read": "in", "first": 3})");
  EXPECT_THAT(outcome.lines, ElementsAre(R"({"values": [0.5]})", R"({"launches": []})",
                                         R"({"values": [0.1, "nan", "-inf", 8]})", R"({"values": [-2]})"));
}

TEST_P(CliRun, PublishesAFileAndJobsReadItOrTheFileItself) {
  const auto weights = [](const std::string& data) {
    return safetensors_with_header(R"({"b":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},)"
                                   R"("a":{"dtype":"U8","shape":[1],"data_offsets":[2,3]}})",
                                   data);
  };
  EXPECT_THAT(ask({"publish", "net", save("w.safetensors", weights("\1\2\3"))}).lines,
              ElementsAre("net is at generation 1"));
  EXPECT_THAT(ask({"publish", "net", save("w.safetensors", weights("\4\5\6")), "--json"}).lines,
              ElementsAre(R"({"name":"net","generation":2})"));
  const Outcome cut = ask({"publish", "net", save("cut.safetensors", weights("\7"))});
  EXPECT_EQ(cut.exit_status, 1);
  EXPECT_THAT(cut.errors, HasSubstr("cut short"));
  EXPECT_THAT(ask({"status"}).lines, testing::Contains("published net: 258 bytes, at generation 2"));

  const std::string job = save("job.json", R"({"buffers": {
      "shared": {"published": "net", "tensor": "b"}, "own": {"file": "w.safetensors", "tensor": "a", "host": true},
      "unnamed": {"file": "w.safetensors"}, "mistyped": {"published": "net", "tensor": "a", "type": "f32"}},
    "steps": [{"read": "shared", "first": 1}, {"read": "own"}, {"read": "unnamed"}, {"read": "mistyped"}]})");
  EXPECT_THAT(ask({"run", job, "--keep-going", "--transport", GetParam()}).lines,
              ElementsAre(R"({"values": [5]})", R"({"values": [6]})", HasSubstr("name a tensor"),
                          HasSubstr("holds u8")));
  EXPECT_EQ(ask({"unpublish", "net"}).exit_status, 0);
  EXPECT_THAT(ask({"unpublish", "net"}).errors, HasSubstr("nothing is published"));
}

TEST_P(CliRun, AShardedCheckpointWithEightBitFloatsIsPublishedAndReadByItsIndex) {
  save("1.safetensors", safetensors_of({{"w", "F8_E4M3", "[2]", "\1\2"}}));
  save("2.safetensors", safetensors_of({{"bias", "I8", "[1]", "\xff"}}));
  const std::string index = save("model.safetensors.index.json",
                                 R"({"weight_map": {"w": "1.safetensors", "bias": "2.safetensors"}})");
  EXPECT_THAT(ask({"publish", "net", index}).lines, ElementsAre("net is at generation 1"));
  const std::string job = save("job.json", R"({"buffers": {
      "a": {"published": "net", "tensor": "w", "type": "F8_E4M3"}, "b": {"published": "net", "tensor": "bias"},
      "c": {"file": "model.safetensors.index.json", "tensor": "w", "type": "u8"},
      "d": {"file": "model.safetensors.index.json", "tensor": "w", "type": "F8_E5M2"},
      "e": {"file": "model.safetensors.index.json", "tensor": "bias"}},
    "steps": [{"read": "a"}, {"read": "b"}, {"read": "c"}, {"read": "d"}, {"read": "e"}]})");
  EXPECT_THAT(
      ask({"run", job, "--keep-going", "--transport", GetParam()}).lines,
      ElementsAre(R"({"values": [1, 2]})", R"({"values": [-1]})", R"({"values": [1, 2]})",
                  HasSubstr("given as F8_E5M2, and the tensor holds F8_E4M3"), R"({"values": [-1]})"));
}

TEST_P(CliRun, ReloadsAndEvicts) {
  const Outcome outcome = run(R"(
    {"reload": "saxpy", "code": "__global__ void saxpy(float* y, float*, float a, int) { *y = a; }"},
    {"launch": "saxpy", "args": {"y": "y", "x": "x", "a": 7, "n": 4}},
    {"read": "y"}, {"evict": "saxpy"})");
  ASSERT_THAT(outcome.lines, ElementsAre(StartsWith(R"({"epoch": )"), HasSubstr("resolved"),
                                         R"({"values": [7, 1, 1, 1]})", StartsWith(R"({"evicted": 1, )")));
  EXPECT_LT(nlohmann::json::parse(outcome.lines[0])["epoch"],
            nlohmann::json::parse(outcome.lines[3])["epoch"]);
}

TEST_P(CliRun, StopsAtAFailedStep) {
  const Outcome outcome = run(R"({"read": "x", "count": 1}, {"launch": "lost"}, {"read": "x"})");
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(outcome.lines, ElementsAre(R"({"values": [1]})", StartsWith(R"({"error": "NOT_FOUND")")));
}

TEST_P(CliRun, KeepsGoingPastMistakesThatChangeNothing) {
  const auto saxpy = [](std::string_view args, std::string_view more = "") {
    return fmt::format(R"({{"launch": "saxpy", "args": {{"y": "y", {}}}{}}})", args, more);
  };
  constexpr std::string_view kGood = R"("x": "x", "a": 1, "n": 4)";
  const std::pair<std::string, std::string> cases[] = {
      {saxpy(R"("x": "x", "a": 1)"), "INVALID_ARGUMENT.*no value for parameter 'n'"},
      {saxpy(R"("x": "x", "a": 1, "m": 4)"), "INVALID_ARGUMENT.*'m', which is not a parameter"},
      {saxpy(R"("x": "z", "a": 1, "n": 4)"), "INVALID_ARGUMENT.*no buffer 'z'"},
      {saxpy(R"("x": 4096, "a": 1, "n": 4)"), "INVALID_ARGUMENT.*'x': a pointer is"},
      {saxpy(R"("x": "x", "a": "x", "n": 4)"), "INVALID_ARGUMENT.*'a': f32 takes a number"},
      {saxpy(R"("x": "x", "a": null, "n": 4)"), "INVALID_ARGUMENT.*'a': f32 takes a number, not null"},
      {saxpy(R"("x": "x", "a": 1, "n": 2147483648)"), "INVALID_ARGUMENT.*2147483648 does not fit"},
      {saxpy(R"("x": "x", "a": 1, "n": 18446744073709551617)"), "INVALID_ARGUMENT.*18446744073709551617"},
      {saxpy(R"("x": {"buffer": "x", "offset": -4}, "a": 1, "n": 4)"), "INVALID_ARGUMENT.*offset: -4"},
      {saxpy(kGood, R"(, "grid": [4294967297])"), "INVALID_ARGUMENT.*grid: 4294967297"},
      {saxpy(kGood, R"(, "hints": {"rows": 1})"), "INVALID_ARGUMENT.*rows"},
      {R"({"launch": "store", "args": {"out": "wide", "v": 1, "pair": [1]}})",
       "INVALID_ARGUMENT.*2 byte values"},
      {R"({"batch": [{"fill": "y", "value": 0}, {"fill": "wide", "value": -1}]})",
       "INVALID_ARGUMENT.*item 1"},
      {R"({"batch": [], "repeat": 0})", "INVALID_ARGUMENT.*repeat"},
      {R"({"launch": "lost"})", "NOT_FOUND.*lost.cu"},
      {R"({"launch": "module"})", "NOT_FOUND.*module.ptx"},
      {R"({"evict": "undeclared"})", "INVALID_ARGUMENT.*undeclared.*float"},
      {R"({"read": "overflowing"})", "INVALID_ARGUMENT.*values.1.: 128"},
      {R"({"read": "vast"})", "RESOURCE_EXHAUSTED.*vast"},
      {R"({"read": "untyped"})", "INVALID_ARGUMENT.*unknown type 'float'"},
      {R"({"read": "x", "first": 5})", "OUT_OF_RANGE.*has 4 elements"},
      {R"({"read": "x", "first": 1, "count": 18446744073709551615})", "OUT_OF_RANGE"}};
  std::string steps;
  std::vector<testing::Matcher<std::string>> expected;
  for (const auto& [step, error] : cases) {
    steps += step + ",";
    expected.push_back(ContainsRegex(R"(^\{"error": ")" + error));
  }
  expected.emplace_back(R"({"values": [1, 1, 1, 1]})");

  const Outcome outcome = run(steps + R"({"read": "y"})", /*keep_going=*/true);
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(outcome.lines, testing::ElementsAreArray(expected));
}

TEST_P(CliRun, CopiesAndFillsTakePartsOfBuffers) {
  const Outcome outcome = run(R"(
    {"batch": [{"copy": {"buffer": "x", "offset": 4}, "to": {"buffer": "y", "offset": 8}, "bytes": 4},
               {"fill": {"buffer": "y", "offset": 12}, "value": 9},
               {"fill": {"buffer": "y", "type": "u16"}, "value": 0, "bytes": 4}]},
    {"read": "y"},
    {"batch": [{"fill": {"buffer": "y", "offset": 12}, "value": 9, "bytes": 8}]})");
  EXPECT_THAT(outcome.lines,
              ElementsAre(R"({"launches": []})", R"({"values": [0, 1, 2, 9]})",
                          ContainsRegex("OUT_OF_RANGE.*item 0: bytes is 8, and buffer 'y' has only 4")));
}

TEST_P(CliRun, AStepThatMissesItsDeadlineFailsAlone) {
  const Outcome outcome = run(R"(
    {"batch": [{"fill": "y", "value": 2}], "start_within_us": 0},
    {"launch": "saxpy", "args": {"y": "y", "x": "x", "a": 1, "n": 1}, "start_within_us": 0},
    {"batch": [], "start_within_us": -1},
    {"launch": "saxpy", "args": {"y": "y", "x": "x", "a": 5, "n": 1}, "start_within_us": 4000000000, "safe_to_retry": true},
    {"read": "y"})",
                              /*keep_going=*/true);
  EXPECT_THAT(outcome.lines, ElementsAre(HasSubstr("DEADLINE_EXCEEDED"), HasSubstr("DEADLINE_EXCEEDED"),
                                         ContainsRegex("INVALID_ARGUMENT.*start_within_us"),
                                         HasSubstr("resolved"), R"({"values": [6, 1, 1, 1]})"));
}

// The first step prints twice and has an empty grid, the second prints and makes a NaN, and the third is
// silent.
std::string talkative_job(std::string_view keys) {
  return "{" + std::string(keys) + R"json(
    "kernels": {"k": {"params": ["ptr x", "f32 v"],
                      "code": "__global__ void k(float* x, float v) { printf(\"%g \\xff\\n\", v); *x = sqrtf(v); }"}},
    "buffers": {"logits": {"type": "f32", "count": 1}, "masked": {"type": "f32", "count": 1, "fill": "nan"}},
    "steps": [{"batch": [{"launch": "k", "args": {"x": "logits", "v": 4}},
                         {"launch": "k", "grid": [0], "args": {"x": "masked", "v": 0}}], "repeat": 2},
              {"launch": "k", "args": {"x": "logits", "v": -1}},
              {"read": "logits"}]})json";
}

TEST_P(CliRun, ACheckedStepsLineHasWhatItPrintedHoweverCheckingWasAskedFor) {
  for (const std::string way : {"key", "flag", "environment"}) {
    SCOPED_TRACE(way);
    std::vector<std::string> arguments{
        "run", save("job.json", talkative_job(way == "key" ? R"("check": true,)" : "")), "--keep-going",
        "--transport", GetParam()};
    if (way == "flag") arguments.emplace_back("--check");
    if (way == "environment") setenv("GANTRY_CHECK", "1", 1);
    const Outcome outcome = ask(arguments);
    unsetenv("GANTRY_CHECK");
    EXPECT_EQ(outcome.exit_status, 1);
    EXPECT_EQ(outcome.errors, "");
    ASSERT_EQ(outcome.lines.size(), 3);
    const auto repeated = nlohmann::json::parse(outcome.lines[0]);
    EXPECT_EQ(repeated["printed"], "4 \uFFFD\n4 \uFFFD\n");
    EXPECT_THAT(repeated["warnings"].get<std::vector<std::string>>(), ElementsAre(HasSubstr("grid")));
    const auto failed = nlohmann::json::parse(outcome.lines[1]);
    EXPECT_THAT(failed["message"].get<std::string>(), AllOf(HasSubstr("NaN"), HasSubstr("logits")));
    EXPECT_EQ(failed["printed"], "-1 \uFFFD\n");
    EXPECT_EQ(outcome.lines[2], R"({"values": ["nan"]})");
  }
}

TEST_P(CliRun, NansCanBeAllowedAndAnUncheckedJobsLinesHaveNoRemarks) {
  for (const Outcome& outcome :
       {ask({"run", save("job.json", talkative_job(R"("check": true, "allow_nan": true,)"))}),
        ask({"run", save("job.json", talkative_job("")), "--allow-nan"})}) {
    EXPECT_EQ(outcome.exit_status, 0);
    EXPECT_THAT(outcome.lines, ElementsAre(HasSubstr("printed"), HasSubstr("printed"), HasSubstr("values")));
  }
  EXPECT_THAT(
      ask({"run", path("job.json")}).lines,
      ElementsAre(testing::EndsWith("}]}"), testing::EndsWith(R"("pdl": false})"), HasSubstr("values")));
}

INSTANTIATE_TEST_SUITE_P(, CliRun, testing::Values("shm", "grpc"),
                         [](const auto& transport) { return std::string(transport.param); });

}  // namespace
}  // namespace gantry

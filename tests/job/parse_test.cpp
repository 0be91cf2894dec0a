#include "client/job/job.h"

#include <random>

#include "client/job/files.h"
#include "client/job/literal.h"
#include "common/files.h"
#include "tests/support/status_matchers.h"

namespace gantry::job {
namespace {

using testing::ElementsAre;
using testing::Pair;

constexpr std::string_view kEveryKey = R"({
  "on_miss": "fallback",
  "kernels": {
    "plain": {"source": "sub/k.cu", "params": []},
    "full": {"code": "text", "entry": "ns::k<T>", "params": ["ptr x"], "dynamic": ["x"], "options": ["-DK=2"],
             "headers": {"a.h": "header"}, "orders_itself": true, "keep_restrict": true, "no_replay": true}},
  "buffers": {"x": {"type": "f32", "values": [1, "-inf"]}, "y": {"type": "u8", "count": 4, "fill": 7, "host": true}},
  "steps": [
    {"launch": "full", "grid": [1, 2, 3], "block": [32], "cluster": [2], "shared_bytes": 64, "hints": {"x": 4},
     "unchecked_hints": true, "pdl": true, "cooperative": true,
     "args": {"a": null, "b": "x", "c": {"buffer": "x", "offset": 8}, "d": [1, 2], "e": -1.5}},
    {"specialize": "plain"},
    {"batch": [{"copy": "x", "to": "y"}, {"fill": "y", "value": 9}, {"launch": "plain"}], "repeat": 5},
    {"read": "y", "first": 1, "count": 2},
    {"evict": "plain"},
    {"reload": "full", "code": "new text"}]})";

std::string text_of(const Literal& literal) { return format_number(must(to_number(literal))); }

Result<Job> parse_step(std::string_view step) {
  return parse_job(fmt::format(R"({{"kernels": {{"k": {{"code": "", "params": []}}}},
      "buffers": {{"x": {{"type": "i32", "count": 1}}}}, "steps": [{{"read": "x"}}, {}]}})",
                               step));
}

auto refused(std::string_view message) { return FailsWith(Code::kInvalidArgument, message); }

TEST(JobParser, ReadsKernels) {
  const Job job = must(parse_job(kEveryKey));
  const KernelDefinition& plain = job.kernels.at("plain");
  EXPECT_EQ(plain.source, "sub/k.cu");
  EXPECT_EQ(plain.spec.entry, "plain");
  EXPECT_EQ(plain.spec.file, "k.cu");
  EXPECT_FALSE(plain.spec.orders_itself || plain.spec.keep_restrict || plain.spec.no_replay);

  const KernelSpec& full = job.kernels.at("full").spec;
  EXPECT_EQ(full.name, "full");
  EXPECT_EQ(full.entry, "ns::k<T>");
  EXPECT_EQ(full.code, "text");
  EXPECT_THAT(full.params, ElementsAre("ptr x"));
  EXPECT_THAT(full.dynamic, ElementsAre("x"));
  EXPECT_THAT(full.options, ElementsAre("-DK=2"));
  EXPECT_THAT(full.headers, ElementsAre(Pair("a.h", "header")));
  EXPECT_TRUE(full.orders_itself && full.keep_restrict && full.no_replay);
}

TEST(JobParser, ReadsBuffersAndTheMissPolicy) {
  const Job job = must(parse_job(kEveryKey));
  EXPECT_EQ(job.on_miss, OnMiss::kFallback);
  EXPECT_EQ(text_of(job.buffers.at("x").values.at(1)), "-inf");
  const BufferDefinition& y = job.buffers.at("y");
  EXPECT_EQ(y.type, "u8");
  EXPECT_EQ(text_of(y.count.value()), "4");
  EXPECT_EQ(text_of(y.fill.value()), "7");
  EXPECT_TRUE(y.host);
  EXPECT_EQ(must(parse_job(R"({"steps": []})")).on_miss, OnMiss::kWait);
}

TEST(JobParser, ReadsALaunch) {
  const auto launch = std::get<LaunchItem>(must(parse_job(kEveryKey)).steps.at(0));
  EXPECT_EQ(text_of(launch.grid.at(2)), "3");
  EXPECT_EQ(text_of(launch.block.at(0)), "32");
  EXPECT_EQ(text_of(launch.cluster.at(0)), "2");
  EXPECT_EQ(text_of(launch.shared_bytes), "64");
  EXPECT_EQ(text_of(launch.hints.at("x")), "4");
  EXPECT_TRUE(launch.unchecked_hints && launch.attributes.pdl && launch.attributes.cooperative);
  EXPECT_TRUE(std::holds_alternative<std::nullptr_t>(launch.args.at("a")));
  EXPECT_EQ(std::get<std::string>(launch.args.at("b")), "x");
  EXPECT_EQ(text_of(std::get<Pointer>(launch.args.at("c")).offset), "8");
  EXPECT_EQ(std::get<std::vector<Literal>>(launch.args.at("d")).size(), 2);
  EXPECT_EQ(text_of(std::get<Literal>(launch.args.at("e"))), "-1.5");
}

TEST(JobParser, ReadsTheOtherSteps) {
  const Job job = must(parse_job(kEveryKey));
  EXPECT_EQ(std::get<SpecializeStep>(job.steps.at(1)).launch.kernel, "plain");
  const auto& batch = std::get<BatchStep>(job.steps.at(2));
  EXPECT_EQ(std::get<CopyItem>(batch.items.at(0)).to.buffer, "y");
  EXPECT_EQ(text_of(std::get<FillItem>(batch.items.at(1)).value), "9");
  EXPECT_EQ(text_of(batch.repeat.value()), "5");
  EXPECT_EQ(text_of(std::get<ReadStep>(job.steps.at(3)).first), "1");
  EXPECT_EQ(std::get<EvictStep>(job.steps.at(4)).kernel, "plain");
  EXPECT_EQ(std::get<ReloadStep>(job.steps.at(5)).code, "new text");
}

TEST(JobParser, NamesThePathOfAWrongShape) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {R"({"launch": "k", "gird": [1]})", R"(steps[1]: unknown key "gird"; the keys here are launch, grid)"},
      {R"({"specialize": "k", "pdl": true})", R"(steps[1]: unknown key "pdl")"},
      {R"({"lanuch": "k"})", R"(steps[1]: needs one of the keys launch, )"},
      {R"({"launch": "k", "read": "x"})", "steps[1]: has both launch and read"},
      {R"({"launch": "k", "args": {"n": 1, "n": 2}})", "steps[1].args.n: duplicate key"},
      {R"({"launch": "k", "grid": 4})", "steps[1].grid: expected a list, found a number"},
      {R"({"launch": "k", "grid": [1, "2"]})",
       R"(steps[1].grid[1]: expected a number, found the string "2")"},
      {R"({"launch": "k", "block": [true]})", "steps[1].block[0]: expected a number, found true"},
      {R"({"launch": "k", "grid": [1, 1, 1, 1]})", "steps[1].grid: 4 dimensions"},
      {R"({"launch": "k", "pdl": 1})", "steps[1].pdl: expected true or false"},
      {R"({"launch": "k", "args": {"p": {"offset": 1}}})", R"(steps[1].args.p: the key "buffer" is missing)"},
      {R"({"launch": "j"})", R"(steps[1].launch: "j" is not one of the job's kernels)"},
      {R"({"batch": [{"copy": "x", "to": "z"}]})",
       R"(steps[1].batch[0].to: "z" is not one of the job's buffers)"},
      {R"({"batch": [{"read": "x"}]})", "steps[1].batch[0]: needs one of the keys launch, copy, fill"},
      {R"({"reload": "k"})", R"(steps[1]: the key "code" is missing)"},
      {R"({"call": "m"})", R"(steps[1]: the key "inputs" is missing)"},
      {R"({"call": "m", "inputs": {"x": [[1]]}})", "steps[1].inputs.x[0]: expected a number"},
      {R"({"launch": "k", "safe_to_retry": 1})", "steps[1].safe_to_retry: expected true or false"},
      {R"({"batch": [], "start_within_us": "1ms"})", "steps[1].start_within_us: expected a number"},
      {R"({"batch": [{"launch": "k", "safe_to_retry": true}]})",
       R"(steps[1].batch[0]: unknown key "safe_to_retry")"},
      {R"({"read": "x", "start_within_us": 1})", R"(steps[1]: unknown key "start_within_us")"},
      {R"({"batch": [{"copy": {"buffer": "z"}, "to": "x"}]})", R"(batch[0].copy.buffer: "z" is not one of)"},
      {R"({"batch": [{"fill": {"buffer": "x", "type": "float"}, "value": 1}]})",
       "batch[0].fill.type: expected i8 to i64"},
      {R"({"batch": [{"fill": "x", "addresses": [], "bytes": 8}]})", "batch[0].bytes: goes with value"},
      {"null", "steps[1]: expected an object, found null"}};
  for (const auto& [step, message] : cases) EXPECT_THAT(parse_step(step), refused(message));
}

TEST(JobParser, NamesThePathOfAWrongDefinition) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"[]", "top level: expected an object, found a list"},
      {"{}", R"(top level: the key "steps" is missing)"},
      {R"({"steps": [], "on_miss": "skip"})", R"(on_miss: expected "wait" or "fallback")"},
      {R"({"steps": [], "check": "yes"})", "check: expected true or false"},
      {R"({"kernels": {"k": {"code": "", "params": [], "include_dirs": ["."], "header_tree": {"files": {}}}}})",
       "kernels.k.header_tree: it lists all of the kernel's headers"},
      {R"({"kernels": {"k": {"code": "", "source": "k.cu"}}})", "kernels.k: has both source and code"},
      {R"({"kernels": {"k": {"code": "", "param": []}}})", R"(kernels.k: unknown key "param")"},
      {R"({"buffers": {"x": {"type": "i8"}}})", "buffers.x: needs one of the keys values, count"},
      {R"({"buffers": {"x": {"type": "i8", "values": [], "fill": 1}}})", "buffers.x.fill: goes with count"},
      {R"({"buffers": {"x": {"type": "i8", "values": [1, "one"]}}})",
       "buffers.x.values[1]: expected a number"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(parse_job(text), refused(message));
}

TEST(JobParser, LeavesWrongNamesAndRangesToTheirStep) {
  EXPECT_OK(parse_step(R"({"launch": "k", "grid": [-1], "args": {"no": "such"}, "hints": {"none": 3}})"));
  EXPECT_OK(parse_job(R"({"kernels": {"k": {"source": "absent.cu", "params": ["float x"]}},
      "buffers": {"x": {"type": "float", "count": -1}}, "steps": []})"));
}

TEST(JobParser, AcceptsAByteOrderMarkCrlfAndComments) {
  const auto job =
      parse_job("\xEF\xBB\xBF// a note\r\n{\"steps\": [] /* more */,\r\n\"on_miss\": \"fallback\"}\r\n");
  EXPECT_EQ(must(job).on_miss, OnMiss::kFallback);
}

TEST(JobParser, NamesTheLineColumnAndCauseOfBadJson) {
  using namespace std::string_view_literals;
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"", "line 1, column 1: bad JSON: unexpected end of input"},
      {"{\n\"é\": 1 2}", "line 2, column 8: bad JSON: unexpected number literal"},
      {"{\"steps\": [1, // last\n]}", "line 2, column 1: JSON allows no trailing comma"},
      {R"({"steps": [],})", "line 1, column 14: JSON allows no trailing comma"},
      {"{“steps”: []}", "line 1, column 2: smart quotes"},
      {"{\"steps”: []\n}", "smart quotes"},
      {"{'steps': []}", "not single quotes"},
      {"{\u00A0}", "no-break space"},
      {"[-Infinity]", R"("-inf")"},
      {"```json\n{}\n```", "Markdown code fence"},
      {"# a note\n{}", "starts with //"},
      {"{steps: []}", "line 1, column 2: bad JSON: any word but"},
      {"[1e999]", "too large"},
      {"[\"caf\xE9\"]", "not UTF-8"},
      {"\xFF\xFE{\0}\0"sv, "UTF-16"},
      {"{\"steps\": []}\0more"sv, "line 1, column 14: a zero byte"},
      {R"({"steps": []} {})", "expected end of input"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(parse_job(text), refused(message));
}

TEST(JobParser, LimitsNesting) {
  EXPECT_LT(parse_job("{\"" + std::string(200'000, 'a') + "\": 1}").status().message().size(), 500);
  EXPECT_OK(parse_json(std::string(kMaxNesting, '[') + std::string(kMaxNesting, ']')));
  EXPECT_THAT(parse_job(std::string(1'000'000, '[')), FailsWith(Code::kResourceExhausted, "limit is 32"));
}

TEST(JobParser, GivesAPlaceForAnyDamage) {
  constexpr std::string_view kBytes = "{}[]\",:0-e. x\\/\n\xE2";
  std::mt19937 random(1);
  int refusals = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string text(kEveryKey);
    const std::size_t at = random() % text.size();
    const std::size_t removed = random() % 8;
    text.replace(at, removed, 1, kBytes[random() % kBytes.size()]);
    if (const auto job = parse_job(text); !job.ok()) {
      ++refusals;
      ASSERT_THAT(job.status().message(),
                  testing::ContainsRegex("^(line [0-9]+|top level|kernels|buffers|steps|on_miss)"));
    }
  }
  EXPECT_GT(refusals, 1000);
}

TEST(JobFiles, FindsSourcesBesideTheJob) {
  const auto folder = must(TemporaryFolder::create());
  ASSERT_OK(write_file(folder.path() / "job.json", kEveryKey));
  const Job job = must(load_job(folder.path() / "job.json"));
  EXPECT_THAT(load_kernel(job.kernels.at("plain")), FailsWith(Code::kNotFound, "sub/k.cu"));

  std::filesystem::create_directory(folder.path() / "sub");
  ASSERT_OK(write_file(folder.path() / "sub/k.cu", "from the file"));
  EXPECT_EQ(must(load_kernel(job.kernels.at("plain"))).definition.code(), "from the file");
  EXPECT_THAT(load_kernel({.source = folder.path() / "sub"}), refused("Is a directory"));
}

TEST(JobFiles, LimitsTheSizeOfAJob) {
  const auto folder = must(TemporaryFolder::create());
  const auto path = folder.path() / "job.json";
  ASSERT_OK(write_file(path, kEveryKey));
  EXPECT_OK(load_job(path, kEveryKey.size()));
  EXPECT_THAT(load_job(path, kEveryKey.size() - 1), FailsWith(Code::kResourceExhausted, "--max-job-bytes"));
}

TEST(JobFiles, RefusesAFileThatIsOnlyNamedLikeAModule) {
  const auto folder = must(TemporaryFolder::create());
  for (const char* name : {"k.ptx", "k.cubin", "k.fatbin", "k.tilebc", "k.bundle"}) {
    ASSERT_OK(write_file(folder.path() / name, "version https://git-lfs"));
    EXPECT_THAT(load_kernel({.spec = {.file = name}, .source = folder.path() / name}),
                refused("is not a module"));
  }
}

}  // namespace
}  // namespace gantry::job

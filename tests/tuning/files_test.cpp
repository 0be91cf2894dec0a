// Formulas, and the candidates of jobs and descriptions, with no daemon.
#include "client/job/candidates.h"
#include "client/job/formula.h"
#include "client/job/job.h"
#include "common/json_text.h"
#include "tests/support/status_matchers.h"

namespace gantry::job {
namespace {

using ::testing::ElementsAre;

Result<std::int64_t> computed(std::string_view formula) {
  return evaluate(formula, [](std::string_view name) -> Result<std::int64_t> {
    if (name == "n") return 10;
    return invalid("no {}", name);
  });
}

TEST(Formula, FollowsThePrecedenceOfC) {
  const std::map<std::string, std::int64_t> cases{
      {"1 + 2 * 3", 7},          {"(1+2)*3 ", 9},          {"n - 3 - 2", 5},
      {"n / 4 * 4 + n % 4", 10}, {"-n + 1", -9},           {"cdiv(n, 4) * 10 + cdiv(n, 5)", 32},
      {"cdiv(-n, 4)", -2},       {"min(n, max(3, 4))", 4}, {"n <= 10 && n > 9 && n != 3", 1},
      {"1 || 0 && 0", 1},        {"n < 10 == n >= 11", 1}};
  for (const auto& [formula, value] : cases) EXPECT_EQ(must(computed(formula)), value) << formula;
}

TEST(Formula, AMistakeIsNamed) {
  const std::map<std::string, std::string> cases{{"", "expected a number, a name or ( at its end"},
                                                 {"n n", R"(expected an operator at "n")"},
                                                 {"(n", "expected \")\" at its end"},
                                                 {"cdiv(n)", R"(expected ",")"},
                                                 {"ceil(n, 2)", "ceil is not a function"},
                                                 {"m + 1", R"(the formula "m + 1": no m)"},
                                                 {"n % 0", "divides by zero"},
                                                 {"1.5", R"(at ".5")"},
                                                 {"0x10", "0x10 is not a 64-bit integer"},
                                                 {"9223372036854775807 + 1", "does not fit 64 bits"},
                                                 {"(-9223372036854775807 - 1) / -1", "does not fit 64 bits"},
                                                 {std::string(100'000, '('), "at most 500 bytes"}};
  for (const auto& [formula, words] : cases)
    EXPECT_THAT(computed(formula), FailsWith(Code::kInvalidArgument, words));
}

std::string job_with(std::string_view tune, std::string_view grid = "=cdiv(n, A)") {
  return fmt::format(R"({{"kernels": {{"k": {{"code": "", "params": []}}}},
                          "steps": [{{"launch": "k", "grid": ["{}"], "args": {{"n": 10}}, "tune": {}}}]}})",
                     grid, tune);
}

Result<std::vector<TunedPart>> parts_of(const std::string& text) {
  return find_tuned_parts(must(parse_json(text)));
}

TEST(Candidates, AreCrossedInOrderAndThinnedByTheirConditions) {
  const TunedPart part =
      must(parts_of(job_with(R"({"candidates": [{"A": [0, 1, 4], "B": [2, 3]}, {"A": 5, "B": 1}],
                                                   "where": ["A != 0", "12 / A != B"]})")))[0];
  std::vector<std::string> names;
  names.reserve(part.candidates.size());
  for (const Settings& settings : part.candidates) names.push_back(to_string(settings));
  EXPECT_THAT(names, ElementsAre("A=1 B=2", "A=1 B=3", "A=4 B=2", "A=5 B=1"));
  EXPECT_EQ(to_text(part.versions[2]), R"({"launch": "k", "grid": [3], "args": {"n": 10}})");
}

TEST(Candidates, AJobThatIsNotTunedTakesTheFirst) {
  const Job job = must(parse_job(job_with(R"({"candidates": {"A": [1, 2, 3]}, "where": ["A > 1"]})")));
  EXPECT_EQ(must(to_bits(ScalarType::kU32, std::get<LaunchItem>(job.steps[0]).grid[0])), 5);
}

TEST(Candidates, AMistakeNamesItsPlaceAndItsCause) {
  const std::string eight = "[1, 2, 3, 4, 5, 6, 7, 8]";
  const auto crossed = [&](std::string_view names) {
    std::string members = R"("A": )" + eight;
    for (const char name : names) members += fmt::format(R"(, "{}": {})", name, eight);
    return job_with(R"({"candidates": {)" + members + "}}");
  };
  const std::map<std::string, std::string> cases{
      {job_with("{}"), R"(steps[0].tune: the key "candidates" is missing)"},
      {job_with(R"({"candidates": []})"), "steps[0].tune: it has no candidates"},
      {job_with(R"({"candidates": {"A": []}})"), "steps[0].tune.candidates.A: a setting needs at least one"},
      {job_with(R"({"candidates": {"A": [[1]]}})"), "candidates.A[0]: expected a number"},
      {job_with(R"({"candidates": {"2A": 1}})"), "candidates.2A: a setting's name"},
      {job_with(R"({"candidates": {"B": 1}})"),
       R"m(steps[0].grid[0]: the formula "cdiv(n, A)": A is neither)m"},
      {job_with(R"({"candidates": {"A": 0.5}})"), "A is 0.5, and formulas compute with integers"},
      {job_with(R"({"candidates": {"A": [1, 0]}})"), "it divides by zero, with A=0"},
      {job_with(R"({"candidates": {"A": 1}, "where": ["A > 1"]})"), "no candidate meets `where`"},
      {job_with(R"({"candidates": {"A": 1}, "tolerance": -1})"), "steps[0].tune.tolerance"},
      {job_with(R"({"candidates": {"A": 1}, "outputs": ["y"]})"), R"(outputs[0]: "y" is not one of)"},
      {job_with(R"({"candidates": {"A": 1}})", "A"), "the step has no formula"},
      {R"({"steps": [{"read": "x", "tune": {}}]})", "only a launch or a batch can be tuned"},
      {crossed("BCDE"), "32768 candidates are more than the limit of 4096"},
      {crossed("BCDEFGHIJKLMNOPQRSTUVWXYZ"), "more than 65536 combinations"}};
  for (const auto& [text, words] : cases)
    EXPECT_THAT(parts_of(text), FailsWith(Code::kInvalidArgument, words));
}

TEST(JsonText, KeepsOrderAndEveryNumberAsItWas) {
  const std::string line = R"({"z": [18446744073709551615, -0.0, 2.0, 1e+300, 100000000000000000000001], )"
                           R"("a": {"b": [null, true, "a \"long\" text\n"], "c": [], "d": {}}})";
  const std::string file = to_file_text(must(parse_json(line)));
  EXPECT_GT(std::ranges::count(file, '\n'), 1);
  EXPECT_EQ(to_text(must(parse_json(file))), line);
}

}  // namespace
}  // namespace gantry::job

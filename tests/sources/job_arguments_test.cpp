// Structs, addresses, variables and compilers, as job files and models' descriptions give them.
#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

using ::testing::HasSubstr;

GANTRY_CACHE_SUITE(JobArguments);

constexpr std::string_view kSource = R"(
    struct Mixed { char tag; const float* rows[2]; short n; float gain[2]; bool on; };
    struct Tuning { char shift; double scale; };
    __constant__ Tuning tuning;
    __constant__ int palette[2];
    __global__ void k(Mixed m, const float* const* lists, float* y) {
      *y = (m.tag + *m.rows[0] + (m.rows[1] == nullptr) + m.n * m.gain[1] + m.on) * tuning.scale + tuning.shift +
           palette[1] * *lists[0] + (lists[1] == nullptr);
    })";
// With x = [0, 2], this gives (1 + 2 + 1 + 3 * 4 + 1) * 10 + 5 + 1000 * 2 + 1.
constexpr std::string_view kKernels = R"("kernels": {"k": {
    "source": "k.cu", "params": ["bytes40 m", "ptr lists", "ptr<f32> y"],
    "variables": {"palette": {"type": "i32", "values": [0, 1000]}, "tuning": {"fields": [{"i8": 5}, {"f64": 10}]}}}})";
constexpr std::string_view kItems = R"([
    {"fill": "lists", "addresses": [{"buffer": "x", "offset": 4}, null]},
    {"launch": "k", "args": {"lists": "lists", "y": "y", "m": {"fields": [
        {"i8": 1}, {"ptr": [{"buffer": "x", "offset": 4}, null]}, {"i16": 3}, {"f32": [0, 4]}, {"bool": true}]}}}])";

TEST_P(JobArguments, FieldsLieAsTheCompilerLaysThemOut) {
  save("k.cu", kSource);
  const std::string job = save("job.json", fmt::format(R"({{{}, "steps": [{{"batch": {}}}, {{"read": "y"}}],
      "buffers": {{"x": {{"type": "f32", "values": [0, 2]}}, "y": {{"type": "f32", "count": 1}},
                  "lists": {{"type": "u64", "count": 2}}}}}})",
                                                       kKernels, kItems));
  for (const char* transport : {"shm", "grpc"})
    EXPECT_THAT(output_of({"run", job, "--transport", transport}), HasSubstr("[2176]"));
}

TEST_P(JobArguments, AModelKeepsItsIncludeFoldersVariablesAndAddresses) {
  std::filesystem::create_directory(path("include"));
  save("include/all.h", kSource);
  save("k.cu", "#include <all.h>");
  std::string kernels(kKernels);
  kernels.insert(kernels.find("\"source\""), R"("include_dirs": ["include"], )");
  output_of({"pack",
             save("model.json", fmt::format(R"({{{}, "buffers": {{"lists": {{"type": "u64", "count": 2}}}},
      "model": {{"inputs": {{"x": {{"type": "f32", "shape": [2]}}}}, "outputs": {{"y": {{"type": "f32", "shape": [1]}}}},
                "sizes": {{"1": {}}}}}}})",
                                            kernels, kItems)),
             "-o", path("k.model")});
  std::filesystem::remove_all(path("include"));
  Client client = connect();
  ASSERT_OK(client.publish("k", path("k.model")));
  std::array<float, 2> y{};
  ASSERT_OK(must(client.model("k")).call(std::array{0.F, 2.F, 0.F, 3.F}, y));
  EXPECT_THAT(y, ::testing::ElementsAre(2176, 3186));
}

TEST_P(JobArguments, EachMistakeFailsItsStepAndIsNamed) {
  Command command = gantry({"run", "--keep-going", save("job.json", R"({
      "kernels": {"k": {"code": "x", "params": ["bytes16 row", "ptr<f32> y"]},
                  "wide": {"code": "x", "params": [], "variables": {"v": {"type": "u8", "values": [1, 256]}}},
                  "pointing": {"code": "x", "params": [], "variables": {"v": {"fields": [{"ptr": "d"}]}}}},
      "buffers": {"d": {"type": "f64", "count": 1}, "one": {"type": "u64", "count": 1}},
      "steps": [{"launch": "k", "args": {"row": {"fields": [{"ptr": "d"}]}, "y": null}},
                {"launch": "k", "args": {"row": {"fields": [{"i32": 1}, {"ptr": "e"}]}, "y": null}},
                {"launch": "k", "args": {"row": {"fields": [{"u64": [1, 2]}]}, "y": {"buffer": "d", "offset": 4}}},
                {"batch": [{"fill": "d", "addresses": ["d"]}]}, {"batch": [{"fill": "one", "addresses": ["d", "d"]}]},
                {"launch": "wide"}, {"launch": "pointing"}]})")});
  EXPECT_EQ(command.exit_status(), 1);
  for (const char* message :
       {"its fields take 8 bytes", "fields[1]: the job has no buffer 'e'",
        "it is declared 'ptr<f32> y', and buffer 'd' holds f64", "addresses need u64",
        "2 addresses do not fit", "variable 'v': values[1]", "cannot hold a buffer's address"})
    EXPECT_THAT(command.out(), HasSubstr(message));
}

TEST_P(JobArguments, ExplainNamesTheCompilerAndAnExplicitNvrtcNeverFallsBack) {
  KernelSpec spec{.code = "#include <iostream>\n__global__ void k() {}\nint main() { std::cout << 1; }",
                  .entry = "k"};
  Client client = connect();
  const Kernel chosen = must(client.kernel(spec));
  launch(client, chosen);
  const std::string compiler = on_gpu() ? "nvcc" : "g++";
  EXPECT_THAT(output_of({"explain", "k"}), HasSubstr("\ncompiled by " + compiler + ", because "));
  EXPECT_THAT(output_of({"explain", "k", "--json"}), HasSubstr(R"("compilers": [{"compiler": ")" + compiler));
  spec.compiler = Compiler::kNvrtc;
  const Kernel named = must(client.kernel(spec));
  EXPECT_EQ(client.submit(batch_of(named)).wait().code(), on_gpu() ? Code::kInvalidArgument : Code::kOk);
}

}  // namespace
}  // namespace gantry::testing

// `gantry pack`, and its bundles in job files.
#include "tests/modules/code.h"

namespace gantry::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

GANTRY_CACHE_SUITE(Pack);

TEST_P(Pack, MakesABundleThatRunsTheCodeWhichFitsTheDevice) {
  if (!has_toolkit()) GTEST_SKIP() << "no CUDA toolkit";
  const auto source = [](int mark) {
    return fmt::format("__global__ void follow(int* x) {{ *x = {}; }}", mark);
  };
  save("gpu.cubin", compiled(on_gpu() ? status().device().target() : "sm_90", source(1)).code());
  save("any.cu", source(2));
  const std::string recipe = save("mark.json",
                                  "\xef\xbb\xbf"
                                  R"({"name": "mark", "params": ["ptr x", "const f32 C"],
      // The first of equals wins.
      "variants": [{"file": "gpu.cubin", "constants": {"C": 0.1}},
                   {"file": "any.cu", "entry": "follow", "constants": {"C": 0.1}}]})");
  EXPECT_THAT(output_of({"pack", recipe, "-o", path("mark.bundle")}), HasSubstr("packed 2 variants"));
  output_of({"pack", recipe, "-o", path("again.bundle")});
  EXPECT_EQ(must(read_file(path("mark.bundle"))), must(read_file(path("again.bundle"))));
  EXPECT_THAT(output_of({"pack", "--show", path("mark.bundle")}), HasSubstr(R"("const f32 C")"));

  const std::string job = save("job.json", R"({"kernels": {"k": {"source": "mark.bundle"}},
      "buffers": {"x": {"type": "i32", "count": 1}},
      "steps": [{"launch": "k", "args": {"x": "x", "C": 0.1}}, {"read": "x"}]})");
  EXPECT_THAT(output_of({"run", job}), HasSubstr(on_gpu() ? "[1]" : "[2]"));
}

TEST_P(Pack, NamesAMistakeAndKeepsTheOldBundle) {
  if (!has_toolkit()) GTEST_SKIP() << "no CUDA toolkit";
  const std::string cubin = compiled("sm_90").code();
  save("k.cubin", cubin);
  save("short.cubin", cubin.substr(0, 500));
  save("page.cubin", "<html>");
  const std::string old = save("k.bundle", "old");
  const std::pair<std::string, std::string> cases[] = {
      {R"("file": "lost.cubin")", "lost.cubin: No such file"},
      {R"("file": "short.cubin")", "variants[0]: the cubin is cut short"},
      {R"("file": "page.cubin")", "page.cubin is not a module"},
      {R"("file": "k.cubin")", "give an entry"},
      {R"("file": "k.cubin", "entry": "demo::add<int>")", "the compiled kernel takes 3, of 8, 4, 4 bytes"},
      {R"("file": "k.cubin", "entry": "follow", "warps": 4)", R"(variants[0]: unknown key "warps")"},
      {R"("file": "k.cubin", "entry": "follow", "block": [-1])", "variants[0].block[0]: -1 does not fit"},
      {R"("file": "k.cubin", "entry": "follow", "hints": {"y": 16})", "hints: 'y' is not a parameter"}};
  for (const auto& [variant, message] : cases) {
    const std::string recipe =
        save("k.json", R"({"name": "k", "params": ["ptr x"], "variants": [{)" + variant + "}]}");
    Command pack = gantry({"pack", recipe, "-o", old});
    EXPECT_EQ(pack.exit_status(), 1);
    EXPECT_THAT(pack.errors(), AllOf(HasSubstr("k.json"), HasSubstr(message)));
  }
  EXPECT_EQ(must(read_file(old)), "old");
}

}  // namespace
}  // namespace gantry::testing

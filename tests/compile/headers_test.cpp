// How each compiler finds a kernel's own headers. The sources check themselves with static_assert.
#include "tests/compile/backends.h"

namespace gantry::compile {
namespace {

using testing::AllOf;
using Headers = OnEachBackend;
INSTANTIATE_TEST_SUITE_P(Backends, Headers, each_backend(), target_name);

std::string kernel_after(std::string_view text) { return fmt::format("{}\n__global__ void k() {{}}", text); }

TEST_P(Headers, BothFormsOfIncludeSearchTheFoldersInOrder) {
  EXPECT_OK(build({.code = kernel_after(R"(
      #include <lib/angle.h>
      #include "lib/quote.h"
      #include "both.h"
      #include <both.h>
      #include <last.h>
      #define COMPUTED <computed.h>
      #include COMPUTED
      static_assert(kAngle == 1 && kQuote == 2 && kBeside == 3 && kInFolder == 4 && kSibling == 5);
      static_assert(kLast == 6 && kComputed == 7 && kBesideSource == 8);)"),
                   .options = {"-I", "../third party, $(too)", "-isystem", "system", "-Iabsent"},
                   .headers = {{"../first/lib/angle.h", "#include \"sibling.h\"\nconstexpr int kAngle = 1;"},
                               {"../first/lib/sibling.h", "constexpr int kSibling = 5;"},
                               {"../first/sibling.h", "#error not beside its includer"},
                               {"../../second/lib/angle.h", "#error in a later folder"},
                               {"../../second/lib/quote.h", "#include \"near.h\"\nconstexpr int kQuote = 2;"},
                               {"near.h", "constexpr int kBesideSource = 8;"},
                               {"both.h", "constexpr int kBeside = 3;"},
                               {"../first/both.h", "constexpr int kInFolder = 4;"},
                               {"../third party, $(too)/last.h", "constexpr int kLast = 6;"},
                               {"system/computed.h", "constexpr int kComputed = 7;"}},
                   .include_dirs = {"../first/", "../../second"}}));
}

TEST_P(Headers, APathMayLeaveAFolderAndComeBack) {
  EXPECT_OK(build({.code = kernel_after(R"(
      #include "../board $(x)/size.h"
      #include <engine/board $(x)/size.h>
      #include "../../../above.h"
      #include "size.h"
      static_assert(kCells == 42 && kAbove == 1);)"),
                   .headers = {{"size.h", "#pragma once\nconstexpr int kCells = 42;"},
                               {"../../../above.h", "constexpr int kAbove = 1;"}},
                   .include_dirs = {"../.."},
                   .source_dir = "engine/board $(x)"}));
}

TEST_P(Headers, OneBesideTheSourceHidesTheSystemsOnlyIfThereIsNoIncludeFolder) {
  Source source{.code = kernel_after("#include <cuda_fp16.h>\nstatic_assert(sizeof(__half2) == 4);"),
                .headers = {{"cuda_fp16.h", "#error the kernel's own"}}};
  EXPECT_THAT(build(source), IsRefused("the kernel's own"));
  source.include_dirs = {"../include"};
  EXPECT_OK(build(source));
}

TEST_P(Headers, AnErrorNamesAHeaderByItsPathFromTheSource) {
  EXPECT_THAT(build({.code = kernel_after("#include <lib/a.h>"),
                     .headers = {{"../include/lib/a.h", "\nmisspelt x;"}},
                     .include_dirs = {"../include"}})
                  .status()
                  .message(),
              testing::ContainsRegex("(^|\n)\\.\\./include/lib/a.h:2:.*misspelt"));
}

TEST_P(Headers, OneThatIsMissingIsNamedWithTheWaysToSupplyIt) {
  for (const char* code : {"#include <house_rules.h>", "#include \"a.h\""}) {
    EXPECT_THAT(build({.code = code, .headers = {{"a.h", "#include \"house_rules.h\""}}}),
                AllOf(IsRefused("house_rules.h"), IsRefused("`include_dirs`"), IsRefused("`headers`")));
  }
}

TEST(HeaderTree, RefusesFoldersThatItCannotLayOut) {
  EXPECT_THAT(build({.code = "", .options = {"-I/somewhere"}}, "host"),
              AllOf(IsRefused("'/somewhere' is absolute"), IsRefused("`headers`")));
  EXPECT_THAT(build({.code = "", .include_dirs = {""}}, "host"), IsRefused("relative path"));
  EXPECT_THAT(build({.code = "", .include_dirs = std::vector<std::string>(257, "a")}, "host"),
              IsRefused("257 include folders"));
  EXPECT_THAT(build({.code = "", .headers = {{"a", ""}}, .include_dirs = {"a"}}, "host"),
              IsRefused("both a header and a folder"));
  for (const char* folder : {"../a", "/a", "a/../.."})
    EXPECT_THAT(build({.code = "", .source_dir = folder}, "host"), IsRefused("source_dir")) << folder;
  EXPECT_THAT(build({.code = "", .headers = {{"../a", ""}}, .source_dir = "a"}, "host"),
              IsRefused("folder of source_dir"));
}

TEST(HeaderTree, StaysInsideTheScratchFolderHoweverFarAPathClimbs) {
  const auto outer = must(TemporaryFolder::create());
  const auto scratch = outer.path() / "a/b/c";
  std::filesystem::create_directories(scratch);
  const Source source{.code = kernel_after("#include \"../../../far.h\""),
                      .headers = {{"../../../far.h", ""}}};
  ASSERT_OK(compile(request_for(source, "host"), scratch));
  std::filesystem::remove_all(scratch);
  EXPECT_EQ(std::ranges::distance(std::filesystem::recursive_directory_iterator(outer.path())), 2);
}

}  // namespace
}  // namespace gantry::compile

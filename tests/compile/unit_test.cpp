// What is decided without a compiler.
#include "server/compile/unit/unit.h"

#include "server/compile/unit/diagnostics.h"
#include "server/compile/unit/text.h"
#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

Result<Unit> unit_of(const Source& source) { return make_unit(request_for(source), "scratch"); }

TEST(Unit, ByteOrderMarkAndLineEndingsMakeNoDifference) {
  const Unit clean = must(unit_of({.code = "a\nb\n", .headers = {{"h", "c\n"}}}));
  const Unit saved = must(unit_of({.code = "\uFEFFa\r\nb\r\n", .headers = {{"h", "\uFEFFc\r\n"}}}));
  EXPECT_EQ(saved.source, clean.source);
  EXPECT_EQ(saved.headers.files, clean.headers.files);
}

TEST(Unit, NamesTheEncodingThatItCannotRead) {
  EXPECT_THAT(unit_of({.code = "\xFF\xFEi\0n\0"s}), IsRefused("UTF-16"));
  EXPECT_THAT(unit_of({.code = "int\nx\0;"s}), IsRefused("line 2 holds a NUL"));
  Source source{.code = "#ifdef READ\n#include \"a.h\"\n#endif\n__global__ void k() {}",
                .headers = {{"a.h", "\xFE\xFF\0i"s}}};
  EXPECT_OK(build(source, "host"));
  source.options = {"-DREAD"};
  EXPECT_THAT(build(source, "host"), testing::AllOf(IsRefused("a.h"), IsRefused("it is saved as UTF-16")));
}

TEST(Unit, AnEntryCannotCarrySource) {
  for (const char* entry :
       {"", "k; int x", "k)>; using y = A<decltype(&k", "k\n#include <x>", "k<1>//>", "k</*>", "k<\"a\">",
        "k<[]{}>", "k<%>", "k<1), (2>", "k()()", "k(int) + (1)", "k([]{})"}) {
    EXPECT_THAT(unit_of({.code = "", .entry = entry}), IsRefused("is not a C++ name")) << entry;
  }
  EXPECT_OK(unit_of({.code = "", .entry = " ::ns::k<unsigned int*, (N + 1) / 2, A<-1>> "}));
}

TEST(Unit, AHeaderIsNamedByARelativePath) {
  for (const char* name : {"", "/a.h", "..", "a/../..", "a/", ".", "a\"b", "a\nb", "a\\b"}) {
    EXPECT_THAT(unit_of({.code = "", .headers = {{name, ""}}}), IsRefused("relative path")) << name;
  }
  EXPECT_THAT(unit_of({.code = "", .headers = {{"a.h", ""}, {"./a.h", ""}}}), IsRefused("same path"));
  EXPECT_THAT(unit_of({.code = "", .headers = {{"a", ""}, {"a.h", ""}, {"a/b.h", ""}}}),
              IsRefused("folder of"));
}

TEST(Unit, OptionsTakeTheUsualSpellings) {
  const Unit unit =
      must(unit_of({.code = "",
                    .options = {"-D", "NDEBUG", "-O3", "-use_fast_math", "--fmad", "false",
                                "-maxrregcount 64", "-lineinfo", "-std=c++17", "-arch=sm_90a"}}));
  EXPECT_THAT(unit.options,
              ElementsAre("--define-macro=NDEBUG", "--use_fast_math", "--fmad=false", "--maxrregcount=64",
                          "--generate-line-info", "--std=c++17", "--gpu-architecture=sm_90a"));
}

TEST(Unit, AnotherOptionIsNamedBesideThoseAllowed) {
  for (const char* option :
       {"-L/somewhere", "--pre-include=x", "--time=file", "@file", "-rdc=true", "-DA=1 -DB=2"}) {
    const auto unit = unit_of({.code = "", .options = {option}});
    EXPECT_THAT(unit, IsRefused(option));
    EXPECT_THAT(unit, IsRefused("-use_fast_math"));
  }
  for (const char* option : {"-D", "-D1=2", "-DA=/*", "-DA=1\n#error", "--ftz=maybe", "-std=c++03"}) {
    EXPECT_THAT(unit_of({.code = "", .options = {option}}), IsRefused("takes")) << option;
  }
}

TEST(Unit, AHintIsAPowerOfTwo) {
  for (const std::uint64_t hint : {0, 3, 512}) {
    EXPECT_THAT(unit_of({.code = "", .params = {"i32 n"}, .values = {hint}}), IsRefused("hint of 'n'"));
  }
}

TEST(Message, IsCutBetweenCharacters) {
  std::string text = "\xFFx!";
  for (int i = 0; i < 5000; ++i) text += "é";
  const std::string message = fit_message(text);
  EXPECT_LE(message.size(), 8192);
  EXPECT_THAT(message, testing::AllOf(testing::StartsWith("x!é"), testing::HasSubstr("é\n")));
}

TEST(Message, QuotedSourceIsNotTakenForLackOfMemory) {
  EXPECT_TRUE(reports_no_memory("\ncc1plus: out of memory allocating 65536 bytes"));
  EXPECT_TRUE(reports_no_memory("virtual memory exhausted: Cannot allocate memory"));
  EXPECT_FALSE(reports_no_memory("a.cu(1): error: #error directive: out of memory\n  #error out of memory"));
}

}  // namespace
}  // namespace gantry::compile

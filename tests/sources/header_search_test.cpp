// Which files the client reads for a kernel, and what it calls them. These tests need no daemon.
#include "client/src/kernel_message.h"
#include "common/files.h"
#include "tests/support/status_matchers.h"

namespace gantry::detail {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class HeaderSearching : public ::testing::Test {
 protected:
  std::string path(const std::string& name) const { return folder_.path() / name; }
  std::string put(const std::string& name, std::string_view text = "") const {
    fs::create_directories(fs::path(path(name)).parent_path());
    EXPECT_OK(write_file(path(name), text));
    return path(name);
  }
  static v1::KernelDefinition read(const KernelSpec& spec) { return must(describe(spec)).definition; }
  static std::set<std::string> names(const KernelSpec& spec) {
    const v1::KernelDefinition kernel = read(spec);
    std::set<std::string> all;
    for (const auto& [name, text] : kernel.headers()) all.insert(name);
    return all;
  }

 private:
  TemporaryFolder folder_ = must(TemporaryFolder::create());
};

TEST_F(HeaderSearching, IncludesAreFoundHoweverTheyAreTypedAndOthersAreLeftAlone) {
  for (const char* name : {"first.h", "spaced.h", "sub dir/é.h", "unused.h", "angled.h", "given.h", "split.h",
                           "noted.h", "tested.h", "for_given.h"})
    put(name);
  put("cycle.h", "#include \"cycle.h\"\n#include \"./first.h\"");
  const KernelSpec spec{
      .headers = {{"given.h", "#include \"for_given.h\""}},
      .source = put(
          "k.cu",
          "\xef\xbb\xbf#include \"first.h\"\r\n  #\tinclude\"spaced.h\" // why\r#include \"sub dir/é.h\"\n"
          "// #include \"unused.h\"\n#include <angled.h>\n#include \"cuda_fp16.h\"\n#include \"sub dir\"\n"
          "#include \\\r\n \"split.h\"\n/* a */ # /* b */ include /* c */ \"noted.h\"\n"
          "#if defined(__has_include) && __has_include ( \"tested.h\" )\n"
          "#include \"\"\n#include \"cycle.h\"\n#include \"given.h\"\n#include /*\n#include \"")};
  EXPECT_THAT(names(spec), ElementsAre("cycle.h", "first.h", "for_given.h", "given.h", "noted.h", "spaced.h",
                                       "split.h", "sub dir/é.h", "tested.h"));
  EXPECT_EQ(read(spec).headers().at("given.h"), spec.headers.at("given.h"));
  EXPECT_EQ(read(spec).file(), "k.cu");
}

TEST_F(HeaderSearching, TheFirstFolderThatHasANameWinsUnlessItIsIncludeNext) {
  for (const char* name : {"src/near.h", "one/near.h", "one/a.h", "two/a.h", "two/b.h", "src/b.h", "two/n.h"})
    put(name);
  put("one/n.h", "#include_next <n.h>");
  const KernelSpec spec{
      .source = put("src/k.cu", "#include \"near.h\"\n#include \"a.h\"\n#include <b.h>\n#include <n.h>"),
      .include_dirs = {path("one"), path("src/../two/"), path("one")}};
  EXPECT_THAT(names(spec), ElementsAre("../one/a.h", "../one/n.h", "../two/b.h", "../two/n.h", "near.h"));
  EXPECT_THAT(read(spec).include_dirs(), ElementsAre("../one", "../two"));
  EXPECT_EQ(read(spec).source_dir(), "");
}

TEST_F(HeaderSearching, EverySpellingOfAnIncludeOptionIsTakenOutOfTheOptions) {
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g h", "own", "system"})
    put(name + std::string("/x.h"));
  const auto kernel =
      read({.options = {"-isystem", path("system"), "-I" + path("a"), "-DA", " -I " + path("b"), "-I",
                        path("c"), "--include-path=" + path("d"), "-I=" + path("e") + "," + path("f"),
                        "-I" + path("absent"), "-I\"" + path("g h") + "\"", "-I/usr/include", "-lineinfo"},
            .source = put("k.cu"),
            .include_dirs = {path("own")}});
  EXPECT_THAT(kernel.include_dirs(), ElementsAre("own", "a", "b", "c", "d", "e", "f", "g h", "system"));
  EXPECT_THAT(kernel.options(), ElementsAre("-DA", "-lineinfo"));

  EXPECT_THAT(describe({.options = {"-I"}}), FailsWith(Code::kInvalidArgument, "needs a folder"));
  EXPECT_THAT(describe({.options = {"-Ia -Ib"}}), FailsWith(Code::kInvalidArgument, "its own string"));
  EXPECT_THAT(describe({.include_dirs = {path("absent")}}),
              FailsWith(Code::kNotFound, "absent', which is not"));
}

TEST_F(HeaderSearching, TheToolkitsOwnFolderIsLeftToTheDaemon) {
  for (const char* name : {"cuda/cuda_runtime_api.h", "cuda/driver_types.h", "cuda/cuda_fp16.h"}) put(name);
  EXPECT_THAT(names({.code = "#include <cuda_fp16.h>", .options = {"-I" + path("cuda")}}), IsEmpty());
}

TEST_F(HeaderSearching, AnIncludeOfAMacroGetsWhatEachBranchCanMakeOfIt) {
  for (const char* name : {"inc/fast.h", "inc/slow.h", "inc/option.h", "inc/arch/sm90/ops.h",
                           "inc/impl_2.inl", "inc/late.h", "inc/unused.h"})
    put(name);
  put("inc/config.h", "#define LATE <late.h>\n#define LOOP LOOP LOOP\n#define ARCH sm90");
  EXPECT_THAT(
      names({.code = R"(
                       #ifdef FAST
                       #define CHOSEN "fast.h"  // Why not.
                       #else
                       #define CHOSEN <slow.h>
                       #endif
                       #define UNUSED "unused.h"
                       #define STR_(...) #__VA_ARGS__
                       #define STR(x) STR_(x)
                       #define CAT_(a, b) a ## b
                       #define CAT(a, b) CAT_(a, b)
                       #define OPS <arch/ARCH/ops.h>
                       #define SETTINGS "config.h"
                       #include CHOSEN
                       #include FROM_OPTION
                       #include SETTINGS
                       #include LATE
                       #include OPS
                       #include STR(CAT(impl_, VERSION).inl)
                       #include LOOP
                       #include STR(
                       #include UNDEFINED)",
             .options = {"-DFROM_OPTION=\"option.h\"", "-D", "VERSION=2"},
             .include_dirs = {path("inc")}}),
      ElementsAre("arch/sm90/ops.h", "config.h", "fast.h", "impl_2.inl", "late.h", "option.h", "slow.h"));
}

TEST_F(HeaderSearching, OnlyTheFoldersThatAPathComesBackThroughAreNamed) {
  put("engine/board/size.h");
  put("engine/other.h");
  fs::create_directory(path("engine/empty"));
  const auto with = [&](const std::string& include) {
    return KernelSpec{.source = put("engine/board/k.cu", "#include " + include), .include_dirs = {path("")}};
  };
  EXPECT_EQ(read(with("\"../other.h\"")).source_dir(), "");
  EXPECT_EQ(read(with("\"../board/size.h\"")).source_dir(), "board");
  EXPECT_EQ(read(with("<engine/other.h>")).source_dir(), "engine/board");
  EXPECT_THAT(names(with("\"../empty/../board/size.h\"")), ElementsAre("../empty/.keep", "size.h"));
}

TEST_F(HeaderSearching, HeadersPastTheLimitsAreRefused) {
  fs::resize_file(put("half.h"), kMaxSourceBytes / 2);
  fs::resize_file(put("huge.h"), std::uint64_t{1} << 36);
  EXPECT_THAT(describe({.source = put("k.cu", "#include \"half.h\"\n#include \"huge.h\"")}),
              FailsWith(Code::kResourceExhausted, "huge.h: larger than"));

  // Two links to the folder itself give one file ever more names.
  for (const char* name : {"a", "b"}) fs::create_directory_symlink(".", path(name));
  EXPECT_THAT(describe({.source = put("k.cu", "#include \"a/k.cu\"\n#include \"b/k.cu\"")}),
              FailsWith(Code::kResourceExhausted, "more than 16384 headers"));
}

}  // namespace
}  // namespace gantry::detail

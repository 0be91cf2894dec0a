// The headers beside a source file and in its include folders, through each way in.
#include <csignal>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

class Includes : public CacheTest {
 protected:
  std::string put(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories(path(name).parent_path());
    return save(name, text);
  }
  // Writes VALUE, which it takes from that header.
  std::string put_kernel(const std::string& name, const std::string& header) const {
    return put(name, fmt::format("#include \"{}\"\n__global__ void k(int* out) {{ *out = VALUE; }}", header));
  }
  static KernelSpec spec_of(const std::string& file) {
    return {.entry = "k", .params = {"ptr out"}, .source = file};
  }
  static int value_of(Client& client, const Kernel& kernel) {
    const auto out = must(client.buffer<int>(1));
    launch(client, kernel, out);
    return contents(client, out)[0];
  }
};
INSTANTIATE_TEST_SUITE_P(, Includes, each_device(), ::testing::PrintToStringParamName());

TEST_P(Includes, ResolveBesideTheirIncluderAndThenBesideTheSource) {
  put("lib/a.h", "#include \"b.h\"\n#include \"top.h\"\n#include \"../top.h\"\n#define VALUE (kB + kTop)");
  put("lib/b.h", "constexpr int kB = 20;");
  put("b.h", "#error the wrong one");
  put("top.h", "#pragma once\nconstexpr int kTop = 1;");
  Client client = connect();
  EXPECT_EQ(value_of(client, must(client.kernel(spec_of(put_kernel("k.cu", "lib/a.h"))))), 21);
}

TEST_P(Includes, MayLeaveTheSourcesFolderAndErrorsStillNameTheLine) {
  put("common/a.h", "#include \"../src/near.h\"\n#include \"near.h\"\n#define VALUE kNear");
  put("src/near.h", "#pragma once\nconstexpr int kNear = 5;");
  Client client = connect();
  const Kernel kernel = must(client.kernel(spec_of(put_kernel("src/k.cu", "../common/a.h"))));
  EXPECT_EQ(value_of(client, kernel), 5);
  put("common/a.h", "");
  EXPECT_THAT(client.reload_source(kernel, path("src/k.cu")), FailsWith(Code::kInvalidArgument, "k.cu:2"));
  put("common/a.h", "#define VALUE 6");
  ASSERT_OK(client.reload_source(kernel, path("src/k.cu")));
  EXPECT_EQ(value_of(client, kernel), 6);
}

TEST_P(Includes, FoldersServeBothFormsAndAFileWithTwoNamesIsReadOnce) {
  put("include/lib/a.h",
      "#include \"lib/b.h\"\n#include \"../../include/lib/once.h\"\n#define VALUE (kB + kOnce + kC)");
  put("include/lib/b.h", "#include <link/once.h>\n#include WHICH\nconstexpr int kB = 100;");
  put("include/lib/once.h", "#pragma once\nconstexpr int kOnce = 20;");
  std::filesystem::create_directory_symlink("lib", path("include/link"));
  put("more/c.h", "#if 0\n#include <absent.h>\n#include \"../src/bad.h\"\n#endif\n#include \"../src/c.h\"");
  put("src/bad.h", std::string_view("\xff\xfe\0#", 4));
  put("src/c.h", "constexpr int kC = 3;");
  KernelSpec spec =
      spec_of(put("src/k.cu", "#include <lib/a.h>\n__global__ void k(int* out) { *out = VALUE; }"));
  spec.include_dirs = {path("include")};
  spec.options = {"-I" + path("more").string(), "-DWHICH=<c.h>"};
  Client client = connect();
  EXPECT_EQ(value_of(client, must(client.kernel(spec))), 123);
}

TEST_P(Includes, ReloadsReadTheFoldersAgainAndANewDaemonGetsTheResult) {
  put("src/value.h", "#define VALUE 1");
  put("include/value.h", "#define VALUE 2");
  KernelSpec spec = spec_of(put_kernel("src/k.cu", "value.h"));
  spec.include_dirs = {path("include")};
  Client client = connect();
  const Kernel kernel = must(client.kernel(spec));
  EXPECT_EQ(value_of(client, kernel), 1);

  std::filesystem::remove(path("src/value.h"));
  ASSERT_OK(client.reload_source(kernel, spec.source));
  EXPECT_EQ(value_of(client, kernel), 2);

  put("include/new.h", "constexpr int kNew = 30;");
  ASSERT_OK(client.reload(
      kernel,
      "#include <new.h>\n#include \"value.h\"\n__global__ void k(int* out) { *out = kNew + VALUE; }"));
  EXPECT_EQ(value_of(client, kernel), 32);

  daemon().process().kill(SIGKILL);
  daemon().process().wait();
  ASSERT_OK(daemon().start_again());
  EXPECT_EQ(value_of(client, kernel), 32);
}

TEST_P(Includes, TheReloadCommandFollowsAKernelsFoldersOrThoseThatItIsGiven) {
  put("include/value.h", "#define VALUE 1");
  KernelSpec spec = spec_of(put_kernel("src/k.cu", "value.h"));
  spec.include_dirs = {path("include")};
  Client client = connect();
  const Kernel kernel = must(client.kernel(spec));
  Command watch = gantry({"reload", "k", spec.source, "--watch"});
  ASSERT_TRUE(eventually([&] { return occurrences(watch.out(), "reloaded") == 1; }));
  put("include/value.h", "#define VALUE 2");
  EXPECT_TRUE(eventually([&] { return value_of(client, kernel) == 2; }));
  watch.kill(SIGINT);
  EXPECT_EQ(watch.exit_status(), 0);

  Command elsewhere = gantry({"reload", "k", put_kernel("far/away/k.cu", "value.h")});
  EXPECT_EQ(elsewhere.exit_status(), 0);
  EXPECT_THAT(elsewhere.errors(), ::testing::HasSubstr("give the folders with -I"));
  put("other/value.h", "#define VALUE 3");
  output_of({"reload", "-I", path("other"), "k", spec.source});
  EXPECT_EQ(value_of(client, kernel), 3);
}

TEST_P(Includes, AJobsFoldersStartFromItsOwnAndWarmingCoversItsReloads) {
  put("project/one/a.h", "constexpr int kA = 1;");
  put("project/two/b.h", "constexpr int kB = 20;");
  const std::string job = put("project/job.json", R"({
      "kernels": {"k": {"code": "#include <a.h>\n__global__ void k(int* out) { *out = kA; }",
                        "include_dirs": ["one"], "options": ["-I", "two"], "params": ["ptr<i32> out"]}},
      "buffers": {"out": {"type": "i32", "count": 1}},
      "steps": [{"launch": "k", "args": {"out": "out"}},
                {"reload": "k", "code": "#include \"b.h\"\n__global__ void k(int* out) { *out = kB; }"},
                {"launch": "k", "args": {"out": "out"}}, {"read": "out"}]})");
  restart();
  output_of({"warm", job});
  const std::uint64_t compiles = status().compiles();
  EXPECT_THAT(output_of({"run", job}), ::testing::EndsWith("[20]}\n"));
  EXPECT_EQ(status().compiles(), compiles);
}

TEST_P(Includes, AMissingFileOrHeaderIsNamed) {
  Client client = connect();
  EXPECT_THAT(client.kernel(spec_of(path("absent.cu"))), FailsWith(Code::kNotFound, "absent.cu"));
  EXPECT_THAT(client.kernel({.code = "x", .source = "k.cu"}), FailsWith(Code::kInvalidArgument, "not both"));
  const Kernel kernel = must(client.kernel(spec_of(put_kernel("k.cu", "absent.h"))));
  EXPECT_THAT(client.specialize(batch_of(kernel, nullptr)).wait(),
              FailsWith(Code::kInvalidArgument, "absent.h"));
}

TEST_P(Includes, WarmingOneCopyOfAProjectServesAnotherUntilAHeaderChanges) {
  for (const std::string copy : {"one", "two"}) {
    put(copy + "/common/value.h", "#define VALUE 7");
    put_kernel(copy + "/src/k.cu", "../common/value.h");
    put(copy + "/job.json", R"({"kernels": {"k": {"source": "src/k.cu", "params": ["ptr out"]}},
        "buffers": {"out": {"type": "i32", "count": 1}}, "steps": [{"launch": "k", "args": {"out": "out"}}, {"read": "out"}]})");
  }
  restart();
  output_of({"warm", path("one/job.json")});
  EXPECT_THAT(output_of({"run", path("two/job.json")}), ::testing::ContainsRegex("disk.*\\[7\\]"));
  put("two/common/value.h", "#define VALUE 8");
  EXPECT_THAT(output_of({"run", path("two/job.json")}), ::testing::ContainsRegex("compiled.*\\[8\\]"));
}

TEST_P(Includes, WatchFollowsHeadersAndTheOnesThatTheyGain) {
  put("a.h", "#define VALUE 1");
  const std::string file = put_kernel("k.cu", "a.h");
  Client client = connect();
  const Kernel kernel = must(client.kernel(spec_of(file)));
  Command watch = gantry({"reload", "k", file, "--watch"});
  ASSERT_TRUE(eventually([&] { return occurrences(watch.out(), "reloaded") == 1; }));
  put("b.h", "#define VALUE 2");
  put("a.h", "#include \"b.h\"");
  EXPECT_TRUE(eventually([&] { return value_of(client, kernel) == 2; }));
  put("b.h", "#define VALUE 3");
  EXPECT_TRUE(eventually([&] { return value_of(client, kernel) == 3; }));
  watch.kill(SIGINT);
  EXPECT_EQ(watch.exit_status(), 0);
}

}  // namespace
}  // namespace gantry::testing

// The headers beside a source file, through each way in.
#include <csignal>

#include "client/src/source_files.h"
#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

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

TEST_P(Includes, AreFoundHoweverTheyAreTypedAndOthersAreLeftAlone) {
  for (const char* name : {"first.h", "spaced.h", "sub dir/é.h", "unused.h", "angled.h", "given.h"})
    put(name, "");
  put("cycle.h", "#include \"cycle.h\"\n#include \"./first.h\"");
  KernelSpec spec = spec_of(
      put("k.cu",
          "\xef\xbb\xbf#include \"first.h\"\r\n  #\tinclude\"spaced.h\" // why\r#include \"sub dir/é.h\"\n"
          "// #include \"unused.h\"\n#include <angled.h>\n#include \"cuda_fp16.h\"\n#include \"sub dir\"\n"
          "#include \"\"\n#include \"cycle.h\"\n#include \"given.h\"\n#include \""));
  spec.headers["given.h"] = "mine";
  const KernelSpec read = must(detail::read_source(spec));
  EXPECT_THAT(read.headers, ElementsAre(Key("cycle.h"), Key("first.h"), ::testing::Pair("given.h", "mine"),
                                        Key("spaced.h"), Key("sub dir/é.h")));
  EXPECT_EQ(read.file, "k.cu");
}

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
  EXPECT_THAT(client.reload_source(kernel, path("src/k.cu")),
              FailsWith(Code::kInvalidArgument, "src/k.cu:2"));
  put("common/a.h", "#define VALUE 6");
  ASSERT_OK(client.reload_source(kernel, path("src/k.cu")));
  EXPECT_EQ(value_of(client, kernel), 6);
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

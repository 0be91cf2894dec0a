// What `gantry kernels`, `explain`, `dump` and `evict` print.
#include <nlohmann/json.hpp>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

GANTRY_CACHE_SUITE(Commands);

TEST_P(Commands, KernelsListsVariantsWithTheirFigures) {
  restart();
  EXPECT_EQ(output_of({"kernels"}), "no kernels\n");
  const KernelSpec spec{.code = R"(__global__ void tiled(int* out, int n) {
                                     __shared__ int tile[TILE];
                                     tile[n] = GANTRY_DIV(n);
                                     __syncthreads();
                                     *out = tile[threadIdx.x];
                                   })",
                        .entry = "tiled",
                        .params = {"ptr out", "i32 n", "const i32 TILE"}};
  const auto launch_and_list = [&] {
    Client client = connect();
    const Kernel kernel = must(client.kernel(spec));
    const auto out = must(client.buffer<int>(1));
    EXPECT_OK(client.specialize(batch_of(kernel, out, 4, 32)).wait());
    const auto before = Json::parse(output_of({"kernels", "--json"})).at("kernels").at(0);
    for (int i = 0; i < 3; ++i) launch(client, kernel, out, 4, 32);
    const auto after = Json::parse(output_of({"kernels", "--json"})).at("kernels").at(0);
    EXPECT_EQ(after.at("name"), "tiled");
    EXPECT_EQ(after.at("params"), Json(spec.params));
    EXPECT_EQ(after.at("variants").at(0).at("hits"), before.at("variants").at(0).at("hits").get<int>() + 3);
    return after.at("variants").at(0);
  };
  const Json variant = launch_and_list();
  EXPECT_EQ(variant.at("hints"), Json::parse(R"({"out": 16, "n": 4})"));
  EXPECT_EQ(variant.at("constants"), Json::parse(R"({"TILE": "32"})"));
  EXPECT_GT(variant.at("compile_seconds"), 0);
  if (on_gpu()) {
    EXPECT_GT(variant.at("registers"), 0);
    EXPECT_GE(variant.at("static_shared_bytes"), 128);
  }
  const std::string id = variant.at("id");
  EXPECT_THAT(output_of({"kernels"}), AllOf(HasSubstr("tiled(ptr out, i32 n, const i32 TILE)\n"),
                                            ContainsRegex(id + " .* ms .* n:4 out:16 TILE=32\n")));
  restart();
  EXPECT_TRUE(cache_files().at(0).filename().string().starts_with(id));
  EXPECT_EQ(launch_and_list().at("compile_seconds"), variant.at("compile_seconds"));
}

TEST_P(Commands, ANameCannotControlTheTerminal) {
  Client client = connect();
  KernelSpec spec = add_spec();
  spec.name = "a\x1b[2Jb";
  const Kernel kernel = must(client.kernel(spec));
  EXPECT_THAT(output_of({"kernels"}), HasSubstr("a\\x1b[2Jb("));
  Command unknown = gantry({"explain", "c\x1b[2Jd"});
  EXPECT_EQ(unknown.exit_status(), 1);
  EXPECT_THAT(unknown.errors(), HasSubstr("no kernel is named 'c\\x1b[2Jd'"));
}

TEST_P(Commands, ExplainNamesTheParameterAndTheOverride) {
  Client client = connect();
  const Kernel kernel = must(client.kernel(echo_hints_spec()));
  EXPECT_EQ(output_of({"explain", "echo_hints"}), "echo_hints: 0 misses\n");
  const auto out = must(client.buffer<int>(2));
  for (const int n : {32, 4, 64, 12}) launch(client, kernel, out, nullptr, n);
  const char* compiler = on_gpu() ? "NVRTC" : "g++";
  const char* reason =
      on_gpu() ? "the kernel names no compiler, and NVRTC takes it" : "the device is the CPU";
  EXPECT_EQ(output_of({"explain", "echo_hints"}),
            "echo_hints: 2 misses\n"
            "  the handle's first launch\n"
            "  n: 16 → 4 (to stop it: \"hints\": {\"n\": 4})\n" +
                fmt::format("compiled by {}, because {}\n", compiler, reason));
  Json expected = Json::parse(R"({
    "kernel": "echo_hints", "total_misses": 2, "storm_parameter": null, "pdl_drops": [],
    "misses": [{"cause": "first_launch", "changes": [], "uncached": true},
               {"cause": "new_values", "uncached": true,
                "changes": [{"parameter": "n", "from": "16", "to": "4", "override": 4}]}]})");
  expected["compilers"].push_back({{"compiler", compiler}, {"reason", reason}});
  EXPECT_EQ(Json::parse(output_of({"explain", "echo_hints", "--json"})), expected);
}

TEST_P(Commands, ExplainSaysWhyPdlWasDropped) {
  Client client = connect();
  const Kernel kernel = must(client.kernel(add_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch;
  batch.launch(kernel, x, 1, 1);
  batch.launch(kernel, x, 1, 1).pdl();
  run(client, batch);
  const Json drop = Json::parse(output_of({"explain", "add", "--json"})).at("pdl_drops").at(0);
  EXPECT_EQ(drop.at("reason"), client.device().pdl ? "kernel_never_waits" : "device_lacks_pdl");
  EXPECT_THAT(output_of({"explain", "add"}), AllOf(HasSubstr("PDL dropped from 1 launch: "),
                                                   HasSubstr("cure: " + drop.at("cure").get<std::string>())));
}

TEST_P(Commands, DumpPrintsTheChosenVariant) {
  mark(12345);
  EXPECT_THAT(output_of({"dump", "mark"}), HasSubstr(mark_spec().code));
  const Json first = Json::parse(output_of({"dump", "mark", "--json"}));
  mark(777);
  Command ambiguous = gantry({"dump", "mark"});
  EXPECT_EQ(ambiguous.exit_status(), 1);
  EXPECT_THAT(ambiguous.errors(), HasSubstr("has 2 variants"));
  const std::string id = first.at("id");
  EXPECT_EQ(first.at("constants").at("VALUE"), "12345");
  EXPECT_EQ(output_of({"dump", "mark", "--variant", id.substr(0, 8)}),
            first.at("source").get<std::string>() + "\n");
  EXPECT_EQ(gantry({"dump", "mark", "--variant", "zz"}).exit_status(), 1);

  Command ptx = gantry({"dump", "mark", "--variant", id, "--ptx"});
  EXPECT_EQ(ptx.exit_status(), on_gpu() ? 0 : 1);
  EXPECT_THAT(on_gpu() ? ptx.out() : ptx.errors(), HasSubstr(on_gpu() ? "12345" : "no PTX"));
}

TEST_P(Commands, EvictTakesANameOrAll) {
  mark(1);
  mark(2);
  EXPECT_EQ(output_of({"evict", "mark"}), "evicted 2 variants\n");
  EXPECT_EQ(mark(1), Resolution::kDisk);
  const Json change = Json::parse(output_of({"evict", "--all", "--json"}));
  EXPECT_EQ(change.at("evicted"), 1);
  EXPECT_EQ(change.at("epoch"), status().epoch());
  EXPECT_EQ(gantry({"evict", "nobody"}).exit_status(), 1);
  EXPECT_EQ(gantry({"evict"}).exit_status(), 2);
  EXPECT_EQ(gantry({"evict", "mark", "--all"}).exit_status(), 2);
}

}  // namespace
}  // namespace gantry::testing

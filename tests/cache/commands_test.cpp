// What `gantry kernels`, `explain`, `dump` and `evict` print.
#include <nlohmann/json.hpp>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;

GANTRY_CACHE_SUITE(Commands);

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

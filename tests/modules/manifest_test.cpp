// A variant of a manifest beside the kernel's declaration.
#include "common/module/manifest.h"

#include <limits>

#include "common/module/bundle.h"
#include "tests/modules/code.h"

namespace gantry::testing {
namespace {

Result<module::BundleVariant> variant_with(const std::string& members, bool is_tile_code = false) {
  const std::vector<std::string> params{"tensor<f16, 1> x", "ptr p", "i64 n", "f32 a", "const u8 C"};
  const Signature signature = must(Signature::parse(params));
  const std::string file = bundle_of("", "code", {members});
  v1::BundleVariant variant = must(module::read_bundle(file)).manifest.variants(0);
  module::add_default_args(signature, is_tile_code, variant);
  return module::parse_variant(signature, variant);
}

module::BundleVariant assuming(const std::string& constants, const std::string& rest = R"("entry": "k")") {
  return must(variant_with(fmt::format(R"("constants": {{"C": "1"{}}}, {})", constants, rest)));
}

TEST(Manifest, NamesEachMistake) {
  EXPECT_THAT(variant_with(R"("entry": "k")"), IsInvalid("constants: no value for 'C'"));
  EXPECT_THAT(variant_with(R"("constants": {"C": "256"})"), IsInvalid("'C': 256 does not fit u8"));
  EXPECT_THAT(variant_with(R"("constants": {"C": "1", "a": "1"})"),
              IsInvalid("only a constant or an integer"));
  const std::pair<std::string, std::string> cases[] = {
      {R"("hints": {"m": 16})", "hints: 'm' is not a parameter (x, x.shape[0], x.strides[0], p, n, a, C)"},
      {R"("hints": {"n": 24})", "not a power of two"},
      {R"("hints": {"a": 2})", "only integers and pointers"},
      {R"("scratch": {"n": 2})", "not a pointer"},
      {R"("disjoint": ["p"])", "not a tensor"},
      {R"("when": ["n<3"])", "when: 'n<3': write a condition such as"},
      {R"("when": ["n = 3"])", "write a condition such as"},
      {R"("when": ["m < 3"])", "'m' is not a parameter"},
      {R"("when": ["n < 0.5"])", "does not fit i64"},
      {R"("when": ["n == null"])", "'null' is not a number"},
      {R"("when": ["p > null"])", "a pointer can only be"},
      {R"("when": ["p % 16 == 0"])", "give its alignment in hints"},
      {R"("when": ["C == 1"])", "a number that is no constant"},
      {R"("when": ["n % 0 == 0"])", "by a positive integer"},
      {R"("when": ["n % 4 == 1"])", "and then '== 0' or '!= 0'"},
      {R"("when": ["a % 4 == 0"])", "an integer's remainder"},
      {R"("args": ["m"])", "'m' is not a parameter"},
      {R"("args": ["i32 m"])", "it names no parameter"},
      {R"("args": ["ptr 4096"])", "'4096' is not a parameter"},
      {R"("args": ["u64 p"])", "it is declared 'ptr p'"},
      {R"("args": ["ptr n"])", "it is declared 'i64 n'"},
      {R"("args": ["f64 a"])", "only an integer can be passed as another type"},
      {R"("args": ["f16 a"])", "or an f32 as bf16"},
      {R"("args": ["a except 1"])", "only an integer that is no constant"},
      {R"("args": ["C except 1"])", "only an integer that is no constant"},
      {R"("args": ["n except 2..-2"])", "the lowest exception first"},
      {R"("args": ["n except 1.."])", "'' is not a number"},
      {R"("args": ["int n"])", "must be ptr or a scalar type"},
      {R"("args": ["i8 128"])", "does not fit i8"},
      {R"("block": [32, 0])", "block: give 1 to 3 extents"},
      {R"("grid_counts_clusters": true)", "needs a cluster"}};
  for (const auto& [members, message] : cases)
    EXPECT_THAT(variant_with(R"("constants": {"C": "1"}, )" + members), IsInvalid(message));
}

TEST(Manifest, IsCheckedAgainstTheSizesOfTheCompiledParameters) {
  using Sizes = std::vector<std::uint32_t>;
  EXPECT_OK(assuming("").check_params(Sizes{24, 8, 8, 4}));
  EXPECT_OK(must(variant_with(R"("constants": {"C": "1"})", true)).check_params(Sizes{8, 4, 4, 8, 8, 4}));
  const module::BundleVariant listed = assuming("", R"("args": ["ptr x", "i16 n", "C", "ptr 0"])");
  EXPECT_OK(listed.check_params(Sizes{8, 2, 1, 8}));
  EXPECT_THAT(listed.check_params(Sizes{8, 2}),
              IsInvalid("passes 4 parameters, but the compiled kernel takes 2"));
  EXPECT_THAT(listed.check_params(Sizes{8, 4, 1, 8}),
              IsInvalid("'i16 n' is declared with 2 bytes, but parameter 2 of the compiled kernel has 4"));
}

TEST(Manifest, AVariantOutranksAndImpliesThoseThatAssumeLess) {
  const module::BundleVariant ladder[] = {assuming(""), assuming("", R"("hints": {"n": 4})"),
                                          assuming("", R"("hints": {"n": 256})"), assuming(R"(, "n": "512")"),
                                          assuming(R"(, "n": "512")", R"("disjoint": ["x"])")};
  for (std::size_t i = 0; i < std::size(ladder); ++i) {
    for (std::size_t j = 0; j < std::size(ladder); ++j) {
      EXPECT_EQ(ladder[i].implies(ladder[j]), i >= j) << i << " " << j;
      EXPECT_EQ(ladder[i].strength() > ladder[j].strength(), i > j) << i << " " << j;
    }
  }
  const auto passed_as = [](const std::string& type) {
    return assuming("", R"("args": [")" + type + R"( n"])");
  };
  EXPECT_TRUE(passed_as("u8").implies(passed_as("i16")));
  EXPECT_FALSE(passed_as("i8").implies(passed_as("u16")));
}

TEST(Manifest, AVariantImpliesAnotherOnlyIfItRulesOutThatOnesExceptions) {
  const auto except = [](const std::string& range) {
    return assuming("", R"("args": ["n except )" + range + R"("])");
  };
  EXPECT_TRUE(except("-4..4").implies(except("-4..1")));
  EXPECT_FALSE(except("-4..1").implies(except("-4..4")));
  EXPECT_TRUE(except("1").implies(assuming("")));
  EXPECT_FALSE(assuming("").implies(except("1")));
  EXPECT_TRUE(assuming(R"(, "n": "2")").implies(except("1")));
  EXPECT_FALSE(assuming(R"(, "n": "1")").implies(except("1")));
  const module::BundleVariant multiple_of_16 = assuming("", R"("hints": {"n": 16})");
  EXPECT_TRUE(multiple_of_16.implies(except("1")));
  EXPECT_FALSE(multiple_of_16.implies(except("1..17")));
}

module::BundleVariant only_when(const std::string& condition) {
  return assuming("", R"("when": [")" + condition + R"("])");
}

TEST(Manifest, AConditionComparesInTheParametersType) {
  const auto holds = [](const std::string& condition, ScalarType type, Number value) {
    return only_when(condition).assumptions.back().holds_for(must(encode(type, value)));
  };
  EXPECT_TRUE(holds("n < 3", ScalarType::kI64, std::int64_t{-5}));
  EXPECT_FALSE(holds("n < 3", ScalarType::kI64, std::int64_t{3}));
  EXPECT_TRUE(holds("n <= 3", ScalarType::kI64, std::int64_t{3}));
  EXPECT_TRUE(holds("n % 48 == 0", ScalarType::kI64, std::int64_t{-96}));
  EXPECT_TRUE(holds("n % 48 != 0", ScalarType::kI64, std::int64_t{-16}));
  EXPECT_TRUE(holds("a == 0.1", ScalarType::kF32, 0.1));
  EXPECT_TRUE(holds("a == 0", ScalarType::kF32, -0.0));
  EXPECT_TRUE(holds("a > -2", ScalarType::kF32, -1.5));
  EXPECT_FALSE(holds("a >= 0", ScalarType::kF32, std::numeric_limits<double>::quiet_NaN()));
}

TEST(Manifest, AConditionImpliesOnlyWeakerOnes) {
  const std::pair<std::string, std::string> stronger_and_weaker[] = {{"n <= 4", "n <= 8"},
                                                                     {"n > 8", "n > 4"},
                                                                     {"n == 48", "n % 16 == 0"},
                                                                     {"n % 48 == 0", "n % 16 == 0"},
                                                                     {"n % 16 != 0", "n % 48 != 0"}};
  for (const auto& [stronger, weaker] : stronger_and_weaker) {
    EXPECT_TRUE(only_when(stronger).implies(only_when(weaker))) << stronger;
    EXPECT_FALSE(only_when(weaker).implies(only_when(stronger))) << stronger;
  }
  EXPECT_TRUE(only_when("p != null").implies(only_when("p != null")));
  EXPECT_FALSE(only_when("p == null").implies(only_when("p != null")));
  EXPECT_FALSE(only_when("n != 3").implies(only_when("n != 4")));
  EXPECT_FALSE(assuming("").implies(only_when("p == null")));
}

}  // namespace
}  // namespace gantry::testing

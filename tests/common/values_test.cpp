#include <cmath>

#include "common/bytes.h"
#include "common/scalar.h"
#include "common/signature.h"
#include "common/text.h"
#include "tests/support/status_matchers.h"

namespace gantry {
namespace {

using enum ScalarType;

TEST(Bytes, TheFirstDifferenceIsFoundWhereverItLies) {
  const std::vector<std::byte> same(150);
  for (std::size_t at = 0; at < same.size(); ++at) {
    std::vector<std::byte> other = same;
    other[at] = other.back() = std::byte{0x80};
    for (std::size_t from = 0; from <= at; ++from) ASSERT_EQ(first_difference(same, other, from), at);
    EXPECT_EQ(first_difference(same, same, at), same.size());
  }
}

TEST(Scalar, IntegersFitExactlyToTheirBounds) {
  EXPECT_EQ(try_encode(kI8, std::int64_t{-128}), ~std::uint64_t{127});
  EXPECT_EQ(try_encode(kU64, UINT64_MAX), UINT64_MAX);
  EXPECT_EQ(try_encode(kI32, 1e3), 1000);
  EXPECT_FALSE(try_encode(kI8, std::int64_t{128}));
  EXPECT_FALSE(try_encode(kU32, std::int64_t{-1}));
  EXPECT_FALSE(try_encode(kI64, UINT64_MAX));
  EXPECT_FALSE(try_encode(kI64, 0x1p53)) << "it may be 2^53 + 1, rounded";
  EXPECT_FALSE(try_encode(kI32, std::nan("")));
  EXPECT_EQ(decode(kI16, 0xabcdffff), Number(std::int64_t{-1}));
}

TEST(Scalar, RealsRoundOnceToNearestAndDoNotOverflow) {
  EXPECT_EQ(try_encode(kF16, 65519.0), 0x7bff);
  EXPECT_EQ(try_encode(kBf16, 1 + 0x1p-8), 0x3f80) << "a tie goes to even";
  EXPECT_EQ(try_encode(kBf16, 1 + 0x1p-8 + 0x1p-40), 0x3f81) << "through float it would be a tie";
  EXPECT_EQ(try_encode(kF16, -HUGE_VAL), 0xfc00);
  EXPECT_THAT(encode(kF16, 65520.0), FailsWith(Code::kInvalidArgument, "out of range for f16"));
  EXPECT_THAT(encode(kF32, 1e39), FailsWith(Code::kInvalidArgument, "out of range for f32"));
}

TEST(Scalar, BoolsAreNotNumbers) {
  EXPECT_EQ(try_encode(kBool, std::int64_t{1}), 1);
  EXPECT_FALSE(try_encode(kBool, std::int64_t{2}));
  EXPECT_FALSE(try_encode(kBool, 0.5));
  EXPECT_FALSE(try_encode(kF32, true));
}

Result<Signature> parse(const std::vector<std::string>& params,
                        const std::vector<std::string>& dynamic = {}) {
  return Signature::parse(params, dynamic);
}

TEST(Signature, SpacingMakesNoDifference) {
  const Signature signature = must(parse({" ptr\tx ", "const  i32 TILE", "bytes12 t"}));
  EXPECT_EQ(signature.params()[0].to_string(), "ptr x");
  EXPECT_EQ(signature.params()[1].to_string(), "const i32 TILE");
  EXPECT_EQ(signature.params()[2].size, 12);
}

TEST(Signature, APointerMayNameWhatItPointsTo) {
  const Signature signature = must(parse({"ptr<f32> x", " ptr < bf16 >y", "ptr z", "tensor<i8, 1> t"}));
  EXPECT_THAT(signature.declarations(),
              testing::ElementsAre("ptr<f32> x", "ptr<bf16> y", "ptr z", "tensor<i8, 1> t"));
  EXPECT_EQ(signature.params()[1].pointee, kBf16);
  EXPECT_FALSE(signature.params()[2].pointee || signature.params()[3].pointee);
  for (const char* wrong : {"ptr<float> x", "ptr<f32, 2> x", "ptr<const f32> x"})
    EXPECT_THAT(parse({wrong}), FailsWith(Code::kInvalidArgument, "write 'ptr<TYPE> name'"));
  EXPECT_THAT(parse({"i32<f32> x"}), FailsWith(Code::kInvalidArgument, "only a ptr takes <TYPE>"));
}

TEST(Signature, EachMistakeIsNamed) {
  const auto refuses = [](const char* text) { return FailsWith(Code::kInvalidArgument, text); };
  EXPECT_THAT(parse({"x"}), refuses("TYPE name"));
  EXPECT_THAT(parse({"i32 a;b"}), refuses("identifier"));
  EXPECT_THAT(parse({"i32 2a"}), refuses("identifier"));
  EXPECT_THAT(parse({"i32 a", "f32 a"}), refuses("twice"));
  EXPECT_THAT(parse({"const ptr p"}), refuses("scalar"));
  EXPECT_THAT(parse({"bytes0 b"}), refuses("bytesN"));
  EXPECT_THAT(parse({"bytes32000 a", "bytes32000 b"}), refuses("32764"));
  EXPECT_THAT(parse({"f32 a"}, {"a"}), refuses("integers and pointers"));
}

TEST(Result, AnEmptyOptionalIsAValueLikeAnyOther) {
  const Result<std::optional<int>> result = std::nullopt;
  ASSERT_TRUE(result.ok());
  EXPECT_FALSE(result->has_value());
}

TEST(Text, IsShortenedBetweenCharactersAndPrintedWithoutControls) {
  EXPECT_EQ(shorten("a\xc3\xa9", 2), "a");
  EXPECT_EQ(printable("a\n\x1b[0m\xc3\xa9"), "a\\x0a\\x1b[0m\xc3\xa9");
}

}  // namespace
}  // namespace gantry

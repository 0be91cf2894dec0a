// What both backends do alike. Where source checks itself with static_assert, compiling it is the test.
#include <bit>

#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

using testing::HasSubstr;
using testing::Not;

class Compiling : public OnEachTarget {
 protected:
  static Result<protocol::Image> build(const Source& source) { return compile::build(source, GetParam()); }
  static std::string refusal(const Source& source) {
    const Status status = build(source).status();
    EXPECT_EQ(status.code(), Code::kInvalidArgument);
    EXPECT_THAT(status.message(), Not(testing::ContainsRegex("<gantry-|<source>|/gantry-|gantry_detail|##")));
    return status.message();
  }
};
INSTANTIATE_TEST_SUITE_P(Targets, Compiling, each_target(), target_name);

TEST_P(Compiling, ConstantsKeepTheirBits) {
  EXPECT_OK(build({.code = R"(
      #define BITS(x) __builtin_bit_cast(unsigned, x)
      static_assert(LOW == -9223372036854775807LL - 1 && HIGH == ~0ULL && SMALL == -128 && sizeof SMALL == 1 && YES);
      static_assert(BITS(ODD_NAN) == 0xffc00123 && BITS(ZERO) == 0x80000000 && BITS(TINY) == 1);
      static_assert(HALF == 0.333251953125f && BITS(BRAIN) == 0xff800000 && TENTH == 0.1);
      template <long long LOW> __global__ void k() {})",
                   .params = {"const i64 LOW", "const u64 HIGH", "const i8 SMALL", "const bool YES",
                              "const f32 ODD_NAN", "const f32 ZERO", "const f32 TINY", "const f16 HALF",
                              "const bf16 BRAIN", "const f64 TENTH"},
                   .values = {1ULL << 63, ~0ULL, ~0ULL << 7, 1, 0xffc00123, 0x80000000, 1, 0x3555, 0xff80,
                              std::bit_cast<std::uint64_t>(0.1)},
                   .entry = "k<LOW>"}));
}

TEST_P(Compiling, AConstantWhoseNameIsTakenIsRefused) {
  EXPECT_THAT(refusal({"#define TILE 8\n__global__ void k() {}", {"const i32 TILE"}}),
              HasSubstr("macro hides the constant 'TILE'"));
  EXPECT_THAT(refusal({"__global__ void k(int) {}", {"i32 n", "const i32 while"}}),
              HasSubstr("'const i32 while' is taken"));
  EXPECT_THAT(refusal({"\nconstexpr int N = 2;\n__global__ void k() {}", {"const i32 N"}}),
              HasSubstr("mine.cu:2:"));
}

TEST_P(Compiling, MacrosWithCommonNamesTouchOnlyTheSource) {
  EXPECT_OK(build({.code = R"(
      #ifdef GONE
      #error
      #endif
      static_assert(A == 1 && B == 1 && D == 63 && F(5) == 5 && Size == 2);
      template <typename Element> __global__ void k(Element) {})",
                   .params = {"f32 a"},
                   .entry = "k<T>",
                   .options = {"-DT=float", "-DA=1", "-D", "B", "-D D=64 - 1", "--define-macro=F(x)=x",
                               "-DGONE", "-UGONE", "-DSize=1", "-DSize=2", "-DParam"}}));
}

TEST_P(Compiling, HintsAreConstantsAndHarmlessElsewhere) {
  EXPECT_OK(build({.code = R"(
      struct Pair { int a, b; };
      enum class Mode { kA };
      __global__ void k(const float* const __restrict__ p, const long long n, signed char c, Mode m) {
        static_assert(GANTRY_DIV(p) == 16 && GANTRY_DIV(n) == 4 && GANTRY_DIV(c) == 256 && GANTRY_DIV(other) == 1);
        GANTRY_ASSUME(p);
        GANTRY_ASSUME(m);
        if (n > 0) GANTRY_ASSUME(n); else GANTRY_ASSUME(c);
      }
      __global__ void neighbour(float p, Pair n, volatile int* other) { GANTRY_ASSUME(p); GANTRY_ASSUME(n); GANTRY_ASSUME(other); })",
                   .params = {"ptr p", "i64 n", "i8 c", "i32 m"},
                   .values = {16, 4, 256, 2}}));
}

TEST_P(Compiling, EveryTypeMatchesItsSpellings) {
  EXPECT_OK(
      build({.code = R"(
      #include <cuda_bf16.h>
      #include <cuda_fp16.h>
      enum class Mode : unsigned short { kA };
      struct Box { float low[3]; };
      extern "C" __global__ void k(void*, char, char, short, Mode, int, unsigned, long, long long, size_t, __half,
                                   __nv_bfloat16, float, double, bool, const Box, float4) {})",
             .params = {"ptr a", "i8 b", "u8 c", "i16 d", "u16 e", "i32 f", "u32 g", "i64 h", "i64 i",
                        "u64 j", "f16 l", "bf16 m", "f32 n", "f64 o", "bool p", "bytes12 q", "bytes16 r"}}));
}

TEST_P(Compiling, EachWrongTypeIsNamed) {
  const Source source{.code = R"(
      struct Owner { int x; __device__ ~Owner() {} };
      __global__ void k(int, int, int*, size_t, bool, float, short, int2, Owner, int) {})",
                      .params = {"u32 sign", "i64 size", "u64 address", "ptr pointer", "u8 flag", "f64 real",
                                 "f16 narrow", "bytes4 pair", "bytes4 owner", "i32 right"}};
  const std::string message = refusal(source);
  for (const std::string& param : source.params) {
    EXPECT_EQ(message.find(param) == std::string::npos, param == "i32 right") << param << " in " << message;
  }
}

TEST_P(Compiling, AWrongCountIsOneMistake) {
  for (const auto& params : {std::vector<std::string>{}, {"f32 a", "f32 b"}}) {
    EXPECT_THAT(refusal({"__global__ void k(int) {}", params}),
                testing::AllOf(HasSubstr("number of parameters"), Not(HasSubstr("f32"))));
  }
}

TEST_P(Compiling, AnEntryThatIsNoKernelIsNamed) {
  EXPECT_THAT(refusal({.code = "", .entry = "absent"}), HasSubstr("entry 'absent' does not name"));
  EXPECT_THAT(refusal({"template <int> __global__ void k() {}"}), HasSubstr("exactly one"));
  EXPECT_THAT(refusal({"__device__ int k() { return 1; }"}), HasSubstr("returns void"));
}

TEST_P(Compiling, AnErrorPointsAtTheUsersLine) {
  EXPECT_THAT(
      refusal({.code = "\uFEFF// one\r\ntemplate <typename T>\r\n__global__ void k() { T::misspelt(); }",
               .entry = "k<int>",
               .file = "a \"b\"\n.cu"}),
      HasSubstr("a \"b\"\\x0a.cu:3:"));
  EXPECT_THAT(refusal({.code = "#include \"lib/a.h\"",
                       .headers = {{"lib/a.h", "#include \"b.h\""}, {"lib/b.h", "\nmisspelt x;"}}}),
              testing::ContainsRegex("(^|\n)lib/b.h:2:.*misspelt"));
}

TEST_P(Compiling, SourceThatStopsShortIsBlamedOnItsOwnLine) {
  for (const char* code : {"\n__global__ void k() {\n", "namespace {\n__global__ void k() {}",
                           "__global__ void k() {}\n/* open"}) {
    EXPECT_THAT(refusal({code}), HasSubstr("mine.cu:2:")) << code;
  }
}

TEST_P(Compiling, AFloodOfErrorsIsCut) {
  std::string code;
  for (int i = 0; i < 90; ++i) code += fmt::format("{} x{};\n", std::string(3000, 'a'), i);
  EXPECT_LE(refusal({code}).size(), 8192);
}

TEST_P(Compiling, TheFileNameIsNotInTheCode) {
  Source source{"#include <cassert>\n__global__ void k(int n) { assert(n); }", {"i32 n"}};
  const std::string first = must(build(source)).code();
  source.file = "another.cu";
  EXPECT_TRUE(must(build(source)).code() == first);
}

}  // namespace
}  // namespace gantry::compile

// What a declaration says about a function's types: which overload it means, and what its pointers point to.
#include "tests/compile/backends.h"

namespace gantry::compile {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Declared = OnEachBackend;
INSTANTIATE_TEST_SUITE_P(Backends, Declared, each_backend(), target_name);

// Each overload prints a number of its own, by which it is known in the host device's code.
constexpr const char* kOverloads = R"(
    struct Pair { int a, b; };
    struct Quad { int a[4]; };
    #define BODY(number) { printf("overload " #number "."); }
    namespace ns {
    __global__ void k() BODY(0)
    __global__ void k(const float*, float*) BODY(1)
    __global__ void k(const float*, int*) BODY(2)
    __global__ void k(const int*, float*) BODY(3)
    static __global__ void k(int*, long) BODY(4)
    __global__ void k(int*, unsigned) BODY(5)
    __global__ void k(int*, Pair, double) BODY(6)
    __global__ void k(int*, Quad, double) BODY(7)
    __global__ void k(gantry::Tensor<const float, 2>) BODY(8)
    __global__ void k(const float4*, float*) BODY(11)
    template <int N> __global__ void t(int*) BODY(9)
    template <int N> __global__ void t(int*, float) BODY(10)
    }
    #define T 256
    #define value 1)";

TEST_P(Declared, TheParametersChooseAmongOverloads) {
  struct Case {
    std::string entry;
    std::vector<std::string> params;
    int number;
    std::string symbol;
  };
  const std::vector<Case> cases = {
      {"ns::k", {}, 0, "1kEv"},
      {"ns::k", {"ptr<f32> a", "ptr<i32> b"}, 2, "1kEPKfPi"},
      {"ns::k", {"ptr a", "i64 b"}, 4, "1kEPil"},
      {"ns::k", {"ptr a", "bytes16 b", "f64 c"}, 7, "1kEPi4Quadd"},
      {"ns::k", {"tensor<f32, 2> a"}, 8, "6TensorIKfLi2EEE"},
      {"ns::t<N>", {"ptr a", "const i32 N", "f32 b"}, 10, "1tILi1EEEvPif"},
      {"ns::k (const float4*, float*)", {"ptr a", "ptr b"}, 11, "1kEPK6float4Pf"},
      {"ns::t<(N)>(int*)", {"ptr a", "const i32 N"}, 9, "1tILi1EEEvPi"}};
  for (const Case& each : cases) {
    const auto image = must(build({.code = std::string("#include <cstdio>\n") + kOverloads,
                                   .params = each.params,
                                   .entry = each.entry}));
    if (on_host()) {
      EXPECT_NE(image.code().find(fmt::format("overload {}.", each.number)), std::string::npos)
          << each.number;
      EXPECT_EQ(image.code().find("overload "), image.code().rfind("overload "));
    } else {
      EXPECT_THAT(image.symbol(), testing::EndsWith(each.symbol));
    }
  }
}

TEST_P(Declared, ParametersThatFitSeveralOverloadsOrNoneAreRefused) {
  Source source{.code = std::string("#include <cstdio>\n") + kOverloads,
                .params = {"ptr<f32> a", "ptr b"},
                .entry = "ns::k"};
  EXPECT_THAT(build(source), AllOf(IsRefused("several of its overloads take (ptr<f32> a, ptr b)"),
                                   IsRefused("what the pointers point to")));
  source.params = {"ptr a", "i16 b"};
  EXPECT_THAT(build(source), IsRefused("none of its overloads takes (ptr a, i16 b)"));
}

TEST_P(Declared, TypesThatEndTheEntryMustBeAnOverloadsAndFitTheDeclaration) {
  Source source{.code = std::string("#include <cstdio>\n") + kOverloads,
                .params = {"ptr<f32> a", "ptr<f32> b"}};
  const std::pair<const char*, const char*> cases[] = {{"ns::k", "end the entry with the types of one"},
                                                       {"ns::k(char*, float*)", "does not name exactly one"},
                                                       {"ns::k(const int*, float*)", "declares 'ptr<f32> a'"},
                                                       {"ns::k(float*;)", "is not a C++ name"},
                                                       {"ns::k(float*))", "is not a C++ name"},
                                                       {"(float*)", "is not a C++ name"}};
  for (const auto& [entry, message] : cases) {
    source.entry = entry;
    EXPECT_THAT(build(source), IsRefused(message)) << entry;
  }
}

TEST_P(Declared, TheKeywordsThatAHeaderForCRedefinesDoNotReachTheChecks) {
  Source source{.code = R"(
      __global__ void k(int* x) { *x = 1; }
      __global__ void k(int* x, int by) { *x = by; }
      #define auto __auto_type
      #define constexpr const
      #define inline static
      #define static_assert(condition) _Static_assert(condition, ""))",
                .params = {"ptr x", "i32 by"}};
  EXPECT_OK(build(source));
}

TEST_P(Declared, ALauncherWithTheKernelsNameDoesNotHideIt) {
  if (GetParam() != "nvcc") GTEST_SKIP() << "only nvcc takes a launcher";
  EXPECT_THAT(
      must(build({"__global__ void k(int*) {}\nvoid k(int* x, int n) { k<<<1, n>>>(x); }", {"ptr x"}}))
          .symbol(),
      "_Z1kPi");
}

TEST_P(Declared, AnArgumentMayHaveACopyConstructorButNoVirtualFunction) {
  Source source{.code = R"(
      #include <cuda_fp16.h>
      struct Extent {
        int n;
        __host__ __device__ Extent(const Extent& other) : n(other.n) {}
      };
      struct Shape { __device__ virtual int sides() { return 0; } };
      __global__ void k(int* x, __half2 scale, Extent extent) { *x = __low2float(scale) * extent.n; }
      __global__ void sides(int* x, Shape shape) { *x = shape.sides(); })",
                .params = {"ptr x", "bytes4 scale", "bytes4 extent"}};
  EXPECT_OK(build(source));
  source.entry = "sides";
  source.params = {"ptr x", "bytes8 shape"};
  EXPECT_THAT(build(source), IsRefused("8 bytes with no destructor or virtual function"));
}

TEST_P(Declared, ATypedPointerTakesItsScalarInAnyArrangement) {
  EXPECT_OK(build(
      {.code = R"(
      #include <cuda_fp16.h>
      enum class Mode : unsigned char { kA };
      __global__ void k(const float* __restrict__, volatile int*, const long*, char*, Mode*, const void*,
                        const float4*, int3*, __half2*, __half*, double (*)[2][3], bool*) {})",
       .params = {"ptr<f32> a", "ptr<i32> b", "ptr<i64> c", "ptr<u8> d", "ptr<u8> e", "ptr<f64> f",
                  "ptr<f32> g", "ptr<i32> h", "ptr<f16> i", "ptr<f16> j", "ptr<f64> l", "ptr<bool> m"}}));
}

TEST_P(Declared, ATypedPointerToAnythingElseIsNamed) {
  const Source source{
      .code = R"(
      struct Opaque;
      struct Mixed { float x, y; int z; };
      __global__ void k(double*, unsigned*, float**, float, Opaque*, Mixed*, int2*, void (*)(), float*) {})",
      .params = {"ptr<f32> wide", "ptr<i32> sign", "ptr<f32> nested", "ptr<f32> value", "ptr<i32> opaque",
                 "ptr<f32> mixed", "ptr<f32> lanes", "ptr<u8> function", "ptr<f32> right"}};
  const std::string message = build(source).status().message();
  for (const std::string& param : source.params)
    EXPECT_EQ(message.find(param) == std::string::npos, param == "ptr<f32> right")
        << param << " in " << message;
  EXPECT_THAT(message, HasSubstr("parameter 1 of the kernel is not a pointer to a float"));
}

}  // namespace
}  // namespace gantry::compile

#include "tests/compile/backends.h"

namespace gantry::compile {
namespace {

using Variables = NeedsToolkit;

Source kernel_with(std::string_view outside, std::string_view inside) {
  return {fmt::format("{}\n__global__ void k(int* x, int i) {{ {}; }}", outside, inside), {"ptr x", "i32 i"}};
}

TEST_F(Variables, AMutableOneIsRefusedByName) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"__device__ int state;", "atomicAdd(&state, 1)"},
      {"__device__ int state[2] = {1, 2};", "*x = state[i]"},
      {"namespace a { namespace { __device__ int state[2] = {1, 2}; } }", "printf(\"%p\", a::state)"},
      {"template <int N> __device__ int state = N;", "*x = state<3>"},
      {"__managed__ int state = 1;", "*x = state"},
      {"__constant__ int state[4];", "*x = state[i]"},
      {"", "static int state = 5; *x = state++"},
      {"", "static int state[8] = {1}; *x = atomicAdd(state + i, 1)"},
      {"__device__ __noinline__ void bump(int* p, int i) { p[i]++; }",
       "static int state[2]; bump(state, i); bump(x, i)"},
  };
  for (const auto& [outside, inside] : cases) {
    EXPECT_THAT(build(kernel_with(outside, inside)),
                testing::AllOf(IsRefused("state"), IsRefused("keep it in a buffer")))
        << outside << inside;
  }
}

TEST_F(Variables, ConstantDataIsFine) {
  EXPECT_OK(build(kernel_with(R"(
      __device__ const int table[] = {1, 2}, zeros[4] = {};
      __device__ const char* const names[] = {"a", "b"};
      __constant__ int bank[] = {3, 4};
      constexpr int none = 0, primes[] = {2, 3, 5};
      namespace a { __device__ const int inner[] = {6, 7}; })",
                              R"(static const int local[] = {8, 9};
      static const char word[] = "word";
      __shared__ int tile[2];
      tile[i] = i;
      assert(i < 2);
      printf("%s %s", names[i], word);
      x[table[i]] = zeros[i] + bank[i] + primes[i] + a::inner[i] + local[i] + tile[none])")));
}

using Reached = OnEachBackend;
INSTANTIATE_TEST_SUITE_P(Backends, Reached, each_backend(), target_name);

TEST_P(Reached, AVariableCountsOnlyIfTheEntryReachesIt) {
  Source source{.code = R"(
      __constant__ int taps[8];
      __device__ int calls;
      __managed__ int shared_with_host;
      __device__ int unused;
      __device__ __noinline__ int count() { static int own; return calls++ + own++; }
      __device__ __noinline__ int tap(int i) { return taps[i]; }
      __device__ int (*const steps[])(int) = {tap, nullptr};
      extern "C" __global__ void other(int* x) { *x = count() + shared_with_host; }
      __global__ void through_table(int* x) { *x = steps[*x](x[1]); }
      __global__ void k(int* x) { *x = 1; })",
                .params = {"ptr x"}};
  std::vector codes{source.code};
  const auto image = must(build(source));
  if (!on_host()) codes.push_back(image.ptx());
  for (const std::string& code : codes) {
    EXPECT_OK(build({.code = code, .params = source.params}));
    EXPECT_THAT(build({.code = code, .params = source.params, .entry = "other"}), IsRefused("is a mutable"));
    EXPECT_THAT(build({.code = code, .params = source.params, .entry = "through_table"}),
                testing::AllOf(IsRefused("'taps'"), IsRefused("`variables`")));
  }
}

TEST_P(Reached, AnObjectOfTheHostsDoesNotCountAndIsNeverConstructed) {
  if (GetParam() == "nvrtc") GTEST_SKIP() << "NVRTC takes no host code";
  const auto image = must(build({R"(
      #include <iostream>
      struct Greeter { Greeter() { std::cout << "constructed"; } } greeter;
      __global__ void k(int* x) { *x = 1; })",
                                 {"ptr x"}}));
  EXPECT_EQ(image.code().find("constructed"), std::string::npos);
  EXPECT_EQ(image.code().find("ios_base"), std::string::npos);
}

constexpr const char* kConstants = R"(
    __constant__ char word[8], second[8];
    namespace ns { namespace { __constant__ double scalar = 1; } }
    __constant__ const char* address = word;
    static __constant__ int ignored[2];
    __constant__ const int fixed[2] = {1, 2};
    __device__ int global;
    __global__ void k(char* x) { *x = word[*x] + second[*x] + ns::scalar + fixed[*x] + (address == x); })";

TEST_P(Reached, GivenValuesBecomePartOfTheCode) {
  const std::map<std::string, std::string> values{{"word", "aardvark"},
                                                  {"second", "bluebird"},
                                                  {"::ns::scalar", "chipmunk"},
                                                  {"address", "dormouse"},
                                                  {"ignored", "elephant"}};
  const auto image = must(build({.code = kConstants, .params = {"ptr x"}, .variables = values}));
  for (const auto& [name, value] : values) {
    EXPECT_TRUE(name == "ignored" || image.code().find(value) != std::string::npos) << name;
  }
  if (on_host()) return;
  Source module{.code = image.ptx(), .params = {"ptr x"}, .variables = {{"ns::scalar", "flamingo"}}};
  EXPECT_NE(must(build(module)).code().find("flamingo"), std::string::npos);
  module.code = image.code();
  EXPECT_THAT(build(module), IsRefused("`variables` needs CUDA C++ or PTX"));
}

TEST_P(Reached, AValueThatFitsNoVariableIsRefusedByName) {
  const std::pair<const char*, const char*> cases[] = {
      {"absent", "gives 'absent' a value, but the code defines no __constant__ variable"},
      {"global", "gives 'global' a value, but the code defines no __constant__ variable"},
      {"fixed", "mine.cu declares it const"},
      {"word", "a value of 4 bytes, but that variable has 8"},
      {"ignored", "a value of 4 bytes, but that variable has 8"},
      {"word; int x", "is not a C++ name"}};
  for (const auto& [name, message] : cases)
    EXPECT_THAT(build({.code = kConstants, .params = {"ptr x"}, .variables = {{name, "four"}}}),
                IsRefused(message));
}

}  // namespace
}  // namespace gantry::compile

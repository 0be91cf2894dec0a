// The values that a definition gives __constant__ variables, through all that can happen to its code.
#include <array>
#include <csignal>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

constexpr const char* kPalette = R"(
    struct Mix { short bias; double gain; };
    __constant__ int palette[4];
    namespace look { static __constant__ Mix mix = {100, 100}; }
    __constant__ float of_another_kernel[8];
    __device__ int calls;
    __global__ void other(float* x) { *x = of_another_kernel[calls++]; }
    __global__ void colour(int* out, int index) { *out = palette[index] * look::mix.gain + look::mix.bias + ADD; })";

struct Mix {
  short bias;
  std::array<short, 3> padding;
  double gain;
};

KernelSpec colour_spec(const std::array<int, 4>& palette, Compiler compiler = Compiler::kAuto) {
  return {.code = kPalette,
          .entry = "colour",
          .params = {"ptr<i32> out", "i32 index", "const i32 ADD"},
          .compiler = compiler,
          .variables = {{"palette", palette}, {"look::mix", Mix{.bias = 1, .padding = {}, .gain = 10}}}};
}

class ConstantValues : public CacheTest {
 protected:
  int colour(Client& client, const Kernel& kernel, int index, int add = 0) {
    const auto out = must(client.buffer<int>(1));
    resolved_ = launch(client, kernel, out, index, add).resolved;
    return contents(client, out).at(0);
  }

  Resolution resolved_{};
};
INSTANTIATE_TEST_SUITE_P(, ConstantValues, each_device(), ::testing::PrintToStringParamName());

TEST_P(ConstantValues, HoldAcrossVariantsEvictionReloadRecoveryAndTheDiskCache) {
  restart();
  {
    Client client = connect();
    const Kernel kernel = must(client.kernel(colour_spec({5, 6, 7, 8})));
    EXPECT_EQ(colour(client, kernel, 3), 81);
    EXPECT_EQ(colour(client, kernel, 0, 1000), 1051);
    EXPECT_EQ(must(client.evict(kernel)), 2);
    EXPECT_EQ(colour(client, kernel, 1), 61);

    ASSERT_EQ(kill(static_cast<pid_t>(status().domains(0).worker_pid()), SIGKILL), 0);
    ASSERT_TRUE(eventually([&] { return status().worker_restarts() == 1 && status().serving(); }));
    EXPECT_EQ(colour(client, kernel, 2), 71);

    ASSERT_OK(client.reload(kernel, std::string("#define gain gain_\n") + kPalette));
    EXPECT_EQ(colour(client, kernel, 2), 71);
  }
  restart();
  Client client = connect();
  EXPECT_EQ(colour(client, must(client.kernel(colour_spec({5, 6, 7, 8}))), 3), 81);
  EXPECT_EQ(resolved_, Resolution::kDisk);
}

TEST_P(ConstantValues, AreNeverSeenByAnotherDefinition) {
  restart();
  Client client = connect();
  const Kernel first = must(client.kernel(colour_spec({5, 6, 7, 8})));
  const Kernel zeros = must(client.kernel(colour_spec({})));
  KernelSpec unset = colour_spec({});
  unset.variables.erase("palette");
  EXPECT_EQ(colour(client, first, 0), 51);
  EXPECT_EQ(colour(client, zeros, 0), 1);
  EXPECT_THAT(
      client.submit(batch_of(must(client.kernel(unset)), nullptr, 0, 0)).wait(),
      FailsWith(Code::kInvalidArgument, "'palette' is a mutable __constant__ variable with no value"));
  EXPECT_EQ(colour(client, first, 0), 51);
}

TEST_P(ConstantValues, ReachAKernelThatNvccCompilesAndOneInPtx) {
  if (!on_gpu()) GTEST_SKIP() << "the host device has one compiler";
  restart();
  Client client = connect();
  EXPECT_EQ(colour(client, must(client.kernel(colour_spec({5, 6, 7, 8}, Compiler::kNvcc))), 3), 81);
  const Kernel module = must(client.kernel({.code = must(detail::dump_variant(options(), "colour", "")).ptx(),
                                            .entry = "colour",
                                            .params = {"ptr out", "i32 index"},
                                            .variables = {{"palette", std::array{1, 2, 3, 4}}}}));
  const auto out = must(client.buffer<int>(1));
  launch(client, module, out, 3);
  EXPECT_EQ(contents(client, out), std::vector{41});
}

}  // namespace
}  // namespace gantry::testing

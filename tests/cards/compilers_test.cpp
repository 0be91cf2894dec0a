// What a daemon with a GPU remembers of the choice between NVRTC and nvcc.
#include <cstdlib>

#include "server/compile/nvcc/nvcc_compiler.h"
#include "tests/cards/machine.h"

namespace gantry::stand_in {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class CompilerChoice : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!compile::has_nvcc()) GTEST_SKIP() << "no nvcc";
    daemon_ = &machine_.start();
  }

  // NVRTC refuses only the variant in which HARD is true.
  static KernelSpec spec(Compiler compiler = Compiler::kAuto) {
    return {.code = R"(#include <cstdint>
                       template <bool B> __global__ void k() { static_assert(!B || gantry_detail::is_same<long, int64_t>); })",
            .entry = "k<HARD>",
            .params = {"const bool HARD"},
            .name = "k",
            .compiler = compiler};
  }

  std::vector<std::string> compilers() const {
    std::vector<std::string> names;
    const v1::Explanation explanation = must(detail::explain_kernel(daemon_->options(), "k"));
    for (const v1::CompilerChoice& choice : explanation.compilers()) names.push_back(choice.compiler());
    return names;
  }

  Resolution launch_afresh(bool hard) const {
    Client client = machine_.connect();
    return testing::launch(client, must(client.kernel(spec())), hard).resolved;
  }

  void start_again() const {
    ASSERT_EQ(daemon_->stop(), 0);
    ASSERT_OK(daemon_->start_again());
  }

  Machine machine_{{}};
  detail::LocalDaemon* daemon_ = nullptr;
};

TEST_F(CompilerChoice, IsNotMadeAgainForLaterVariantsEvenAfterARestart) {
  EXPECT_EQ(launch_afresh(true), Resolution::kCompiled);
  start_again();
  EXPECT_EQ(launch_afresh(true), Resolution::kDisk);
  EXPECT_EQ(launch_afresh(false), Resolution::kCompiled);
  EXPECT_THAT(compilers(), ElementsAre("nvcc"));
  EXPECT_THAT(machine_.gantry({"explain", "k"}), HasSubstr("NVRTC refuses line 2"));
}

TEST_F(CompilerChoice, OfNvrtcByNameNeverGetsWhatNvccMadeOfTheSameSource) {
  launch_afresh(true);
  Client client = machine_.connect();
  EXPECT_THAT(client.submit(testing::batch_of(must(client.kernel(spec(Compiler::kNvrtc))), true)).wait(),
              FailsWith(Code::kInvalidArgument, "static assertion failed"));
}

TEST_F(CompilerChoice, OfNvccIsCompiledAgainUnderAnotherNvccAndOneOfNvrtcIsNot) {
  launch_afresh(false);
  launch_afresh(true);
  EXPECT_THAT(compilers(), ElementsAre("NVRTC", "nvcc"));

  const auto home = must(TemporaryFolder::create());
  std::filesystem::create_directory(home.path() / "bin");
  ASSERT_OK(
      write_file(home.path() / "bin/nvcc", "#!/bin/sh\necho 'release 99.9, another'\n[ $2 = --version ]"));
  std::filesystem::permissions(home.path() / "bin/nvcc", std::filesystem::perms::owner_all);
  const char* before = std::getenv("CUDA_HOME");
  const std::string old_home = before != nullptr ? before : "";
  setenv("CUDA_HOME", home.path().c_str(), 1);
  start_again();
  old_home.empty() ? unsetenv("CUDA_HOME") : setenv("CUDA_HOME", old_home.c_str(), 1);

  EXPECT_EQ(launch_afresh(false), Resolution::kDisk);
  Client client = machine_.connect();
  EXPECT_THAT(client.submit(testing::batch_of(must(client.kernel(spec())), true)).wait(),
              FailsWith(Code::kInvalidArgument, "release 99.9"));
}

}  // namespace
}  // namespace gantry::stand_in

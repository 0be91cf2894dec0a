// A fixture for what g++, NVRTC and nvcc must do alike.
#pragma once

#include "server/compile/nvcc/nvcc_compiler.h"
#include "tests/compile/compiling.h"

namespace gantry::compile {

class OnEachBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!on_host() && !has_toolkit()) GTEST_SKIP() << "no CUDA toolkit";
    if (GetParam() == "nvcc" && !has_nvcc()) GTEST_SKIP() << "no nvcc";
  }

  static bool on_host() { return GetParam() == "host"; }
  static Result<protocol::Image> build(Source source) {
    source.compiler = GetParam() == "nvcc" ? v1::COMPILER_NVCC : v1::COMPILER_NVRTC;
    auto image = compile::build(source, on_host() ? "host" : "sm_90");
    EXPECT_THAT(image.status().message(),
                testing::Not(testing::ContainsRegex("<gantry-|<source>|gantry-|gantry_|kernel\\.cu|##")));
    return image;
  }
};

inline auto each_backend() { return testing::Values("host", "nvrtc", "nvcc"); }

}  // namespace gantry::compile

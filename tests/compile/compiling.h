// Describing a kernel in a line, and compiling it in this process.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "server/compile/compile.h"
#include "tests/support/status_matchers.h"

namespace gantry::compile {

struct Source {
  std::string code;
  std::vector<std::string> params{};
  std::vector<std::uint64_t> values{};  // 1 for each that is left out.
  std::string entry = "k";
  std::vector<std::string> options{};
  std::map<std::string, std::string> headers{};
  std::string file = "mine.cu";
  bool keep_restrict = false;
  v1::Compiler compiler = v1::COMPILER_NVRTC;
  bool insert_wait = false;
  std::vector<std::string> include_dirs{};
  std::string source_dir{};
  std::map<std::string, std::string> variables{};
};

protocol::CompileRequest request_for(const Source& source, const std::string& target = "sm_90");
Result<protocol::Image> build(const Source& source, const std::string& target = "sm_90");
bool has_toolkit();

inline auto IsRefused(const std::string& text) { return FailsWith(Code::kInvalidArgument, text); }

class NeedsToolkit : public testing::Test {
  void SetUp() override {
    if (!has_toolkit()) GTEST_SKIP() << "no CUDA toolkit";
  }
};

class OnEachTarget : public testing::TestWithParam<std::string> {
  void SetUp() override {
    if (GetParam() != kHostTarget && !has_toolkit()) GTEST_SKIP() << "no CUDA toolkit";
  }
};

inline auto each_target() { return testing::Values("host", "sm_90"); }
inline std::string target_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace gantry::compile

// Makes the modules and bundles that these tests load.
#pragma once

#include <string>
#include <vector>

#include "server/protocol/compile.pb.h"
#include "tests/cache/cache_fixture.h"

namespace gantry::testing {

// Also has an overloaded kernel, and one that waits for the grid before it.
inline constexpr std::string_view kModuleSource = R"(
  namespace demo {
  template <typename T> __global__ void add(T* x, T amount, int n) { if (threadIdx.x < n) x[threadIdx.x] += amount; }
  template __global__ void add<int>(int*, int, int);
  }
  extern "C" __global__ void follow(int* x) { cudaGridDependencySynchronize(); *x *= 2; }
  __global__ void twin(int*) {}
  __global__ void twin(float*) {})";

bool has_toolkit();

// By NVRTC, which gives both a cubin and PTX. The source must have a kernel `follow(int*)`.
protocol::Image compiled(const std::string& target, std::string_view source = kModuleSource);

// By the toolkit's fatbinary. `kind` is "elf" or "ptx".
std::string fatbin_of(const std::string& code, const std::string& kind, const std::string& target,
                      bool compress);

// As a daemon's compiler would prepare the module.
Result<protocol::Image> prepared(const std::string& code, const std::string& entry,
                                 const std::string& target = "sm_90");

// Each variant is the members of its JSON object, and all have the same code.
std::string bundle_of(std::string_view params, std::string_view code,
                      const std::vector<std::string>& variants);

inline auto IsInvalid(const std::string& text) { return FailsWith(Code::kInvalidArgument, text); }

}  // namespace gantry::testing

#include "bench/scenarios/chain_runs.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "common/errors.h"

namespace gantry::bench {
namespace {

constexpr std::string_view kStepCode = R"(
__global__ void unaware(float* x, int n, float amount) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += amount;
}
__global__ void step(float* x, int n, float amount) {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += amount;
})";

constexpr std::string_view kSpecializedCode = R"(
__global__ void specialized(float* x, int n, float amount, int a, int b) {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  constexpr int kBeyond = 65536 * (1 + K) + 32 * GANTRY_DIV(a) + GANTRY_DIV(b);
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && i < kBeyond) x[i] += amount;
})";

}  // namespace

ChainRuns::ChainRuns(const Chain& chain)
    : chain_(chain), amounts_(chain.launches, 1), constants_(chain.launches) {
  for (std::size_t i = 0; i < constants_.size(); ++i) constants_[i] = static_cast<int>(i) % chain.constants;
}

const KernelSpec& ChainRuns::kernel() const {
  static const std::vector<std::string> kParams{"ptr x", "i32 n", "f32 amount"};
  static const std::array<KernelSpec, 3> kSteps{
      {{.code = std::string(kStepCode), .entry = "step", .params = kParams},
       {.code = std::string(kStepCode), .entry = "unaware", .params = kParams, .insert_wait = true},
       {.code = std::string(kSpecializedCode),
        .entry = "specialized",
        .params = {"ptr x", "i32 n", "f32 amount", "i32 a", "i32 b", "const i32 K"},
        .dynamic = {"n"}}}};
  return kSteps.at(static_cast<std::size_t>(chain_.step));
}

std::span<const float> ChainRuns::reset() {
  total_ = 0;
  std::iota(values_.begin(), values_.end(), 0.0f);
  return values_;
}

void ChainRuns::next() {
  ++runs_;
  amount_ = amount_ % 3 + 1;
  for (std::size_t i = 0; i < chain_.changing; ++i) amounts_[changing(i)] = amount();
  if (!chain_.empty) total_ += chain_.launches + chain_.changing * (amount_ - 1);
  if (chain_.resized) size_ = kElements + static_cast<int>(random_() % kElements);
  if (chain_.shuffled) std::ranges::shuffle(constants_, random_);
}

// Each of the two has five possible hints.
std::pair<int, int> ChainRuns::hinted_values() const {
  const std::size_t pair =
      chain_.runs_per_hint_pair == 0 ? 0 : std::min(runs_ / chain_.runs_per_hint_pair, Chain::kHintPairs - 1);
  return {1 << pair % 5, 1 << pair / 5};
}

Status ChainRuns::check() const {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (values_[i] != static_cast<double>(i + total_))
      return error(Code::kDataLoss, "element {} is {}, and should be {}", i, values_[i], i + total_);
  }
  return {};
}

}  // namespace gantry::bench

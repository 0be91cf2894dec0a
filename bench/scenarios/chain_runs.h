// The chain: dependent kernels of 16 blocks by 256 threads, each of which adds a scalar to 4,096 floats.
// This is what differs from one run of it to the next, and what the runs must add up to.
#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "gantry/gantry.h"

namespace gantry::bench {

struct Chain {
  enum class Step : std::uint8_t {
    kPlain,
    kUnaware,     // Written without PDL in mind; the daemon inserts the wait.
    kSpecialized  // Each of its variants has other code.
  };
  static constexpr std::size_t kHintPairs = 21;

  std::size_t launches = 48;
  // How many of them, evenly spread, get a new scalar each time.
  std::size_t changing = 0;
  bool pdl = true;
  // Each run has another size and grid, and ends with a copy of that size.
  bool resized = false;
  // Its grids have no blocks.
  bool empty = false;
  Step step = Step::kPlain;

  // The rest is for kSpecialized. The launches take this many constants in turn, or in a new order each time.
  int constants = 1;
  bool shuffled = false;
  // Unless it is 0, two arguments move to their next pair of hints after this many runs, kHintPairs in all.
  std::size_t runs_per_hint_pair = 0;
};

class ChainRuns {
 public:
  static constexpr int kThreads = 256;
  static constexpr int kElements = 16 * kThreads;
  // A resized run touches up to twice the elements, and copies them to the second half.
  static constexpr std::size_t kBufferElements = std::size_t{4} * kElements;
  static constexpr std::size_t kAmountParam = 2;

  explicit ChainRuns(const Chain& chain);

  const KernelSpec& kernel() const;
  // Gives the buffer's first contents.
  std::span<const float> reset();
  void next();
  // The index of the i-th launch that changes, and its scalar in this run.
  std::size_t changing(std::size_t i) const { return i * (chain_.launches / chain_.changing); }
  float amount() const { return static_cast<float>(amount_); }

  template <typename Batch, typename Kernel>
  void add_items(Batch& batch, const Kernel& step, BufferView x) const {
    const auto [a, b] = hinted_values();
    for (std::size_t i = 0; i < chain_.launches; ++i) {
      auto launch = chain_.step == Chain::Step::kSpecialized
                        ? batch.launch(step, x, size_, amounts_[i], a, b, constants_[i])
                        : batch.launch(step, x, size_, amounts_[i]);
      launch.grid(chain_.empty ? 0 : (size_ + kThreads - 1) / kThreads)
          .block(kThreads)
          .pdl(chain_.pdl && i > 0);
    }
    const std::size_t bytes = size_ * sizeof(float);
    if (chain_.resized) batch.copy({x.handle, x.offset, bytes}, {x.handle, x.offset + x.size / 2, bytes});
  }

  // Where to read the buffer's start back to, for check().
  std::span<float> values() { return values_; }
  Status check() const;

 private:
  std::pair<int, int> hinted_values() const;

  Chain chain_;
  std::vector<float> amounts_;  // Small integers, so that the sums stay exact.
  std::vector<int> constants_;
  std::vector<float> values_ = std::vector<float>(kElements);
  std::minstd_rand random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every contender gets the same runs.
  int size_ = kElements;
  std::size_t amount_ = 1;
  std::size_t total_ = 0;
  std::size_t runs_ = 0;
};

}  // namespace gantry::bench

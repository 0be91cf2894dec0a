// The ways in which a hand-built forward pass can get its positions from pinned memory, put its evaluations
// there, and learn that they have arrived. Which is fastest depends on the batch size and on the other
// processes, so the baselines try them.
#pragma once

#include <array>
#include <atomic>
#include <cmath>
#include <span>
#include <string>

#include "bench/direct/recording.h"
#include "bench/direct/waiting.h"
#include "client/examples/forward.h"

namespace gantry::bench {

enum class Copies : std::uint8_t {
  kByDriver,
  kByKernels,
  kInByKernel,  // The network's last kernel writes to pinned memory itself.
  kNone,        // Its first kernel also reads from there.
};

struct PassWay {
  Copies copies = Copies::kByDriver;
  Wait wait = Wait::kInDriver;
  // Whether it spins or yields on the evaluations themselves, in place of a word that follows them.
  bool on_outputs = false;

  std::string name() const {
    constexpr std::array kNames{"the driver's copies", "copy kernels", "a copy kernel in", "no copies"};
    return std::string(kNames[static_cast<std::size_t>(copies)]) + ", " + std::string(to_string(wait)) +
           (on_outputs ? " on the outputs" : "");
  }
};

// For a process that has one pass in flight, and a CPU to itself.
inline constexpr std::array<PassWay, 6> kLoneWays{{
    {Copies::kByDriver, Wait::kInDriver},
    {Copies::kByKernels, Wait::kSpinning},
    {Copies::kByKernels, Wait::kSpinning, true},
    {Copies::kInByKernel, Wait::kSpinning, true},
    {Copies::kNone, Wait::kSpinning},
    {Copies::kNone, Wait::kSpinning, true},
}};

// For a game server, which has two passes in flight, and so cannot wait for its whole stream.
inline constexpr std::array<PassWay, 6> kServerWays{{
    {Copies::kByDriver, Wait::kSpinning},
    {Copies::kByKernels, Wait::kSpinning},
    {Copies::kInByKernel, Wait::kSpinning, true},
    {Copies::kNone, Wait::kSpinning},
    {Copies::kNone, Wait::kSpinning, true},
    {Copies::kNone, Wait::kYielding, true},
}};

// For a process that stands in for a model's caller. The last three are for one that must share its CPU.
inline constexpr std::array<PassWay, 6> kCallerWays{{
    {Copies::kNone, Wait::kSpinning, true},
    {Copies::kInByKernel, Wait::kSpinning, true},
    {Copies::kNone, Wait::kSpinning},
    {Copies::kNone, Wait::kYielding, true},
    {Copies::kInByKernel, Wait::kYielding, true},
    {Copies::kNone, Wait::kBlocking},
}};
inline constexpr auto kBusyCallerWays = std::span(kCallerWays).first<3>();

// The kernels must outlive the recording.
inline Recording record_pass(const example::Kernels<KernelSpec>& kernels, example::Memory memory,
                             const example::Rung& rung, Copies copies) {
  Recording pass;
  if (copies == Copies::kByDriver) {
    example::add_forward_pass(pass, kernels, memory, rung);
    return pass;
  }
  memory.host_positions.size = rung.positions * sizeof(example::Position);
  memory.evaluations.size = rung.positions * sizeof(example::Evaluation);
  if (copies == Copies::kNone) memory.positions = memory.host_positions;
  if (copies != Copies::kByKernels) memory.evaluations = memory.host_evaluations;

  if (copies != Copies::kNone) pass.copy_by_kernel(memory.host_positions, memory.positions);
  example::add_launches(pass, kernels, memory, rung);
  if (copies == Copies::kByKernels) pass.copy_by_kernel(memory.evaluations, memory.host_evaluations);
  return pass;
}

// Evaluations in pinned memory that are NaN until a pass writes them. A pass writes each once, after it has
// read its positions, so when all have arrived it touches pinned memory no more.
class AwaitedOutputs {
 public:
  // Call it before the pass is issued.
  void expect(BufferView evaluations, std::size_t rows) {
    missing_ = {reinterpret_cast<float*>(address_of(evaluations)), rows * example::kOutputs};
    std::ranges::fill(missing_, NAN);
  }

  bool arrived() {
    while (!missing_.empty() && !std::isnan(std::atomic_ref(missing_.front()).load()))
      missing_ = missing_.subspan(1);
    return missing_.empty();
  }

 private:
  std::span<float> missing_;
};

}  // namespace gantry::bench

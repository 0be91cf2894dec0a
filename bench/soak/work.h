// The batches that a soak client runs, and what each does to its model of a buffer.
//
// A step is x = 3x + something, so one that is lost, repeated or out of order changes the result.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "bench/soak/random.h"
#include "gantry/gantry.h"

namespace gantry::soak {

using Word = std::uint32_t;

// The salt is part of the code and of each step's result, so it shows which side of a reload ran.
KernelSpec step_spec(Word salt);
// Counts a batch's runs, and then sleeps or traps if it is told to.
KernelSpec enter_spec();

struct ModelledBuffer {
  static constexpr std::size_t kMinWords = 512;

  std::optional<Buffer<Word>> buffer;  // Empty once it is freed.
  std::vector<Word> expected;
};

struct Work {
  enum class Start : std::uint8_t { kInPlace, kFill, kCopy };

  // Steps on some words of the target, in few enough shapes that they are replayed.
  static Work choose(Random& random, std::shared_ptr<ModelledBuffer> target,
                     std::shared_ptr<ModelledBuffer> source, Word salt);

  // It overwrites its words before it reads them.
  bool safe_to_retry() const { return start != Start::kInPlace && !trap; }
  Batch batch(const Kernel& enter, const Kernel& step, BufferView runs) const;
  void apply_to_model() const;

  std::shared_ptr<ModelledBuffer> target;
  std::shared_ptr<ModelledBuffer> source;
  Start start = Start::kInPlace;
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  std::uint32_t steps = 0;
  Word amount = 0;
  Word salt = 0;
  std::uint32_t sleep_ms = 0;
  bool trap = false;
};

}  // namespace gantry::soak

#include "bench/soak/work.h"

#include <fmt/core.h>

#include <algorithm>

namespace gantry::soak {

KernelSpec step_spec(Word salt) {
  // The remainder is 0 unless the variant's hint is false.
  return {.code = fmt::format(R"(__global__ void step(unsigned* x, unsigned amount, int n) {{
                                   cudaGridDependencySynchronize();
                                   const int i = blockIdx.x * blockDim.x + threadIdx.x;
                                   if (i < n) x[i] = 3 * x[i] + amount + i + {} + n % GANTRY_DIV(n);
                                 }})",
                              salt),
          .entry = "step",
          .params = {"ptr x", "u32 amount", "i32 n"},
          .dynamic = {"x", "amount"}};
}

KernelSpec enter_spec() {
  return {.code = R"(__global__ void enter(unsigned* runs, unsigned sleep_ms, bool trap) {
                       ++*runs;
                       for (unsigned i = 0; i < sleep_ms; ++i) __nanosleep(1000000);
                       if (trap) __trap();
                     })",
          .entry = "enter",
          .params = {"ptr runs", "u32 sleep_ms", "bool trap"}};
}

Work Work::choose(Random& random, std::shared_ptr<ModelledBuffer> target,
                  std::shared_ptr<ModelledBuffer> source, Word salt) {
  Work work{.target = std::move(target), .source = std::move(source), .salt = salt};
  if (random.one_in(3)) work.start = work.source == work.target ? Start::kFill : Start::kCopy;
  work.count = random.one_in(2) ? 16 * (1 + random.below(16)) : 1 + 2 * random.below(128);
  work.first = random.below(ModelledBuffer::kMinWords - work.count);
  work.steps = 1 + random.below(3);
  work.amount = random.bits();
  if (random.one_in(8)) work.sleep_ms = random.below(60);
  return work;
}

Batch Work::batch(const Kernel& enter, const Kernel& step, BufferView runs) const {
  const BufferView words = target->buffer->view(first, count);
  Batch batch;
  if (start == Start::kFill) batch.fill_bytes(words, std::as_bytes(std::span(&amount, 1)));
  if (start == Start::kCopy) batch.copy(source->buffer->view(0, count), words);
  batch.launch(enter, runs, sleep_ms, trap);
  for (std::uint32_t i = 0; i < steps; ++i)
    batch.launch(step, words, amount + i, count).grid((count + 63) / 64).block(64).pdl();
  return batch;
}

void Work::apply_to_model() const {
  const std::span words = std::span(target->expected).subspan(first, count);
  if (start == Start::kFill) std::ranges::fill(words, amount);
  if (start == Start::kCopy) std::copy_n(source->expected.begin(), count, words.begin());
  for (Word step = 0; step < steps; ++step) {
    for (Word i = 0; i < count; ++i) words[i] = 3 * words[i] + amount + step + i + salt;
  }
}

}  // namespace gantry::soak

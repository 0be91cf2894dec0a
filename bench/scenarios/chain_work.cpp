#include "bench/scenarios/chain_work.h"

#include <memory>
#include <numeric>
#include <optional>
#include <vector>

#include "common/errors.h"

namespace gantry::bench {
namespace {

constexpr int kBlocks = 16;
constexpr int kThreads = 256;
constexpr int kElements = kBlocks * kThreads;
constexpr std::size_t kAmountParam = 2;

const KernelSpec& step_kernel() {
  static const KernelSpec kStep{.code = R"(
    __global__ void step(float* x, int n, float amount) {
      cudaTriggerProgrammaticLaunchCompletion();
      cudaGridDependencySynchronize();
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) x[i] += amount;
    })",
                                .entry = "step",
                                .params = {"ptr x", "i32 n", "f32 amount"}};
  return kStep;
}

// The scalars of each run, and what they add up to. They are small integers, so that the floats stay exact.
class Tally {
 public:
  explicit Tally(const Chain& chain)
      : chain_(chain),
        stride_(chain.changing == 0 ? 0 : chain.launches / chain.changing),
        amounts_(chain.launches, 1) {}

  // Gives the buffer's first contents.
  std::span<const float> reset() {
    total_ = 0;
    std::iota(values_.begin(), values_.end(), 0.0f);
    return values_;
  }

  void next_run() {
    amount_ = amount_ % 3 + 1;
    for (std::size_t i = 0; i < chain_.changing; ++i) amounts_[changing(i)] = amount();
    total_ += chain_.launches + chain_.changing * (amount_ - 1);
  }
  // The index of the i-th launch that changes, and its scalar in this run.
  std::size_t changing(std::size_t i) const { return i * stride_; }
  float amount() const { return static_cast<float>(amount_); }

  template <typename Batch, typename Kernel>
  void add_launches(Batch& batch, const Kernel& step, BufferView x) const {
    bool follows = false;
    for (const float amount : amounts_) {
      batch.launch(step, x, kElements, amount)
          .grid(kBlocks)
          .block(kThreads)
          .pdl(std::exchange(follows, true));
    }
  }

  // Where to read the buffer back to, for check().
  std::span<float> values() { return values_; }
  Status check() const {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (values_[i] != static_cast<double>(i + total_)) {
        return error(Code::kDataLoss, "element {} is {}, and should be {}", i, values_[i], i + total_);
      }
    }
    return {};
  }

 private:
  Chain chain_;
  std::size_t stride_;
  std::vector<float> amounts_;
  std::vector<float> values_ = std::vector<float>(kElements);
  std::size_t amount_ = 1;
  std::size_t total_ = 0;
};

}  // namespace

Result<Contender> chain_through(Client& client, const Chain& chain, const std::string& name) {
  auto step = client.kernel(step_kernel());
  GANTRY_TRY(step);
  auto x = client.buffer<float>(kElements);
  GANTRY_TRY(x);
  struct State {
    Kernel step;
    Buffer<float> x;
    Tally tally;
    Batch batch{};
    std::optional<Ticket> ticket{};
  };
  const auto state = std::make_shared<State>(State{std::move(*step), std::move(*x), Tally(chain)});
  return Contender{
      .cases = {name},
      .prepare = [state, &client](std::size_t) { return client.write(state->x, state->tally.reset()); },
      .issue =
          [state, &client](std::size_t) {
            state->tally.next_run();
            state->batch.clear();
            state->tally.add_launches(state->batch, state->step, state->x);
            state->ticket = client.submit(state->batch);
            return Status();
          },
      .wait = [state] { return state->ticket->wait(); },
      .check = [state, &client](std::size_t) -> Status {
        GANTRY_TRY(client.read(state->x, state->tally.values()));
        return state->tally.check();
      },
      .replays = [state, &client](std::size_t) { return is_replayed(client, state->batch); }};
}

Result<Contender> chain_in_process(Direct& direct, Launcher launcher, const Chain& chain,
                                   const std::string& name) {
  const auto x = direct.allocate(kElements * sizeof(float));
  GANTRY_TRY(x);
  const auto tally = std::make_shared<Tally>(chain);
  Recording recording;
  tally->add_launches(recording, step_kernel(), *x);
  auto prepared = direct.prepare(recording, launcher);
  GANTRY_TRY(prepared);
  const std::shared_ptr<Program> program = std::move(*prepared);
  return Contender{.cases = {name},
                   .prepare = [tally, x = *x, &direct](
                                  std::size_t) { return direct.write(x, std::as_bytes(tally->reset())); },
                   .issue = [tally, program, chain](std::size_t) -> Status {
                     tally->next_run();
                     for (std::size_t i = 0; i < chain.changing; ++i) {
                       GANTRY_TRY(program->set(tally->changing(i), kAmountParam, tally->amount()));
                     }
                     return program->issue();
                   },
                   .wait = [&direct] { return direct.synchronize(); },
                   .check = [tally, x = *x, &direct](std::size_t) -> Status {
                     GANTRY_TRY(direct.read(x, std::as_writable_bytes(tally->values())));
                     return tally->check();
                   }};
}

}  // namespace gantry::bench

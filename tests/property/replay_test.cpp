// The same random batches through a daemon that replays and one that does not.
#include <deque>

#include "tests/property/seeds.h"
#include "tests/support/daemon_fixture.h"
#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

constexpr std::uint32_t kWords = 512;
constexpr std::uint32_t kBuffers = 4;

// Every argument and the whole geometry reach the result.
KernelSpec mix_spec() {
  return {.code = R"(struct Extra { unsigned a, b, c; };
                     __global__ void mix(unsigned* to, const unsigned* from, float scale, Extra extra, short n) {
                       cudaTriggerProgrammaticLaunchCompletion();
                       cudaGridDependencySynchronize();
                       const int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
                       if (i >= n) return;
                       const float real = sqrtf(from[i] % 1000) * scale;
                       to[i] = to[i] * (3 + 2 * K) + from[i] + __float_as_uint(real) + (extra.a ^ extra.c) +
                               extra.b * blockDim.x + gridDim.x * 7 + gridDim.y;
                     })",
          .entry = "mix",
          .params = {"ptr to", "ptr from", "f32 scale", "bytes12 extra", "i16 n", "const i32 K"}};
}

class Player {
 public:
  explicit Player(Client client) : client_(std::move(client)), mix_(must(client_.kernel(mix_spec()))) {}

  // What the buffers hold at points along the way.
  std::vector<std::vector<std::uint32_t>> play(Random random) {
    std::vector<std::vector<std::uint32_t>> history;
    for (std::uint32_t i = 0; i < kBuffers; ++i) replace_buffer(i);
    const std::uint64_t first_shape = random.bits();
    for (int round = 0; round < 30; ++round) {
      std::deque<Ticket> tickets;
      for (std::size_t count = 1 + random.below(8); count > 0; --count)
        tickets.push_back(
            client_.submit(batch(Random(first_shape + random.below(4)), random), {.report = true}));
      if (random.one_in(10)) replace_buffer(random.below(kBuffers));
      for (Ticket& ticket : tickets) {
        EXPECT_OK(ticket.wait());
        replayed += ticket.report().replayed ? 1 : 0;
      }
      for (const auto& buffer : buffers_) history.push_back(contents(client_, buffer));
    }
    return history;
  }

  int replayed = 0;

 private:
  void replace_buffer(std::uint32_t index) {
    buffers_[index] = {};
    buffers_[index] = index == 0 ? must(client_.host_buffer<std::uint32_t>(kWords))
                                 : must(client_.buffer<std::uint32_t>(kWords));
  }

  // `shape` decides what a graph cannot change. Each launch has its usual arguments, or fresh ones.
  Batch batch(Random shape, Random& fresh) {
    Batch batch;
    for (std::size_t items = 1 + shape.below(10); items > 0; --items) {
      const std::uint32_t kind = shape.below(8);
      const std::uint32_t constant = shape.below(2);
      const bool pdl = shape.one_in(2);
      Random values(shape.bits());
      if (kind >= 2 && fresh.one_in(3)) values = Random(fresh.bits());
      const std::uint32_t target = values.below(kBuffers);
      const BufferView to = buffers_[target].view(2 * values.below(64), 128);
      const BufferView from =
          buffers_[(target + 1 + values.below(kBuffers - 1)) % kBuffers].view(values.below(128), 128);
      const std::array<std::uint32_t, 3> extra{values.below(1000), values.below(1000), values.below(1000)};
      if (kind == 0) {
        batch.copy(from, to);
      } else if (kind == 1) {
        batch.fill_bytes(to, std::as_bytes(std::span(extra)).first(1 << values.below(4)));
      } else {
        const Dim3 grid{1 + values.below(3), 1 + values.below(2)};
        const std::uint32_t block = 1 + values.below(48);
        const std::uint32_t count = values.below(129);
        batch.launch(mix_, to, from, values.below(1000) / 7.0, Arg::bytes_of(extra), count, constant)
            .grid(grid.x, grid.y)
            .block(block)
            .pdl(pdl);
      }
    }
    return batch;
  }

  Client client_;
  Kernel mix_;
  std::array<Buffer<std::uint32_t>, kBuffers> buffers_;
};

GANTRY_SUITE(ReplayProperty, every_setting());

TEST_P(ReplayProperty, ReplayGivesTheBitsOfDirectLaunches) {
  const auto plain = must(detail::LocalDaemon::start(GetParam().device, {"--no-standby", "--no-replay"}));
  Player direct(must(gantry::connect(plain.options(GetParam().transport))));
  Player replaying(connect());
  for_each_seed(3, [&](const Random& random) {
    const auto expected = direct.play(random);
    const auto found = replaying.play(random);
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_EQ(found.at(i), expected[i]) << "buffer " << i % kBuffers << " after round " << i / kBuffers;
  });
  EXPECT_EQ(direct.replayed, 0);
  EXPECT_GT(replaying.replayed, 0);
}

}  // namespace
}  // namespace gantry::testing

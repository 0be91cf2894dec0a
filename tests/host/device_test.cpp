#include <atomic>

#include "tests/host/harness.h"
#include "tests/support/status_matchers.h"

namespace gantry::host_test {
namespace {

using device::OpKind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Appends a digit to each thread's word, once `gate` is null or points at something other than zero.
Source append_digit() {
  return {.code = R"(__global__ void k(int* out, int digit, int* gate) {
                       while (gate != nullptr && atomicAdd(gate, 0) == 0) __nanosleep(100000);
                       out[threadIdx.x] = 10 * out[threadIdx.x] + digit;
                     })",
          .params = {"ptr out", "i32 digit", "ptr gate"}};
}

class HostDevice : public testing::Test, protected Harness {};

TEST_F(HostDevice, FillsAndCopiesRunInOrder) {
  Queue queue(device());
  std::uint64_t size = 32;
  for (const std::uint32_t width : {8, 4, 2, 1}) {
    ASSERT_OK(queue.stream().run({.kind = OpKind::kFill,
                                  .destination = memory(),
                                  .source = 0x0807060504030201,
                                  .size = size,
                                  .width = width}));
    size -= 8;
  }
  ASSERT_OK(queue.stream().run(
      {.kind = OpKind::kCopy, .destination = memory() + 32, .source = memory() + 25, .size = 3}));
  queue.finish();
  EXPECT_THAT(read<std::uint64_t>(5), ElementsAre(0x0101010101010101, 0x0201020102010201, 0x0403020104030201,
                                                  0x0807060504030201, 0x040302));
}

TEST_F(HostDevice, ASegmentKeepsItsBytesThroughItsDescriptor) {
  const device::AddressRange range = device().info().host_memory;
  device::NewSegment made =
      must(device().create_segment(device::MemoryKind::kHost, range.base, range.granularity));
  ASSERT_OK(device().write(range.base, std::as_bytes(std::span("abcd"))));
  ASSERT_OK(device().zero(range.base + 3, 1));
  made.segment.reset();
  const auto again = must(device().import_segment(device::MemoryKind::kHost, range.base, range.granularity,
                                                  made.descriptor.get()));
  std::array<char, 4> bytes{};
  ASSERT_OK(device().read(range.base, std::as_writable_bytes(std::span(bytes))));
  EXPECT_THAT(bytes, ElementsAre('a', 'b', 'c', 0));
}

TEST_F(HostDevice, ARunningKernelHoldsUpNeitherItsCallerNorAnotherStream) {
  const auto module = load(append_digit());
  Queue waiting(device());
  Queue opening(device());
  waiting.launch(*module, {}, {memory(), 1, memory() + 4});
  waiting.launch(*module, {}, {memory(), 2, 0});
  opening.launch(*module, {}, {memory(), 3, 0});
  opening.launch(*module, {}, {memory() + 4, 1, 0});
  opening.finish();
  waiting.finish();
  EXPECT_THAT(read<int>(1), ElementsAre(312));
}

TEST_F(HostDevice, APatchLeavesQueuedReplaysAlone) {
  const auto module = load(append_digit());
  std::atomic<int> gate = 0;
  const std::vector<std::uint64_t> first{memory(), 1, reinterpret_cast<std::uint64_t>(&gate)};
  const std::vector<std::uint64_t> second{memory(), 2, 0};
  const auto graph =
      must(device().record(std::array{launch_op(*module, {}, first), launch_op(*module, {}, second)}));
  Queue queue(device());
  ASSERT_OK(queue.stream().replay(*graph));
  ASSERT_OK(graph->patch(1, launch_op(*module, {.block = {2}}, {memory(), 3, 0})));
  ASSERT_OK(queue.stream().replay(*graph));
  gate = 1;
  queue.finish();
  EXPECT_THAT(read<int>(2), ElementsAre(1213, 3));
  EXPECT_THAT(graph->patch(2, launch_op(*module, {}, second)), FailsWith(Code::kInternal, "operation 2"));
}

TEST_F(HostDevice, StreamsShareAtomicsButNotSharedMemory) {
  const auto module = load({.code = R"(__global__ void k(int* out, int amount) {
                                         __shared__ int fixed;
                                         extern __shared__ int dynamic[];
                                         if (threadIdx.x == 0) fixed = dynamic[0] = amount;
                                         __syncthreads();
                                         for (int i = 0; i < 10; ++i) atomicAdd(out, fixed * dynamic[0]);
                                       })",
                            .params = {"ptr out", "i32 amount"}});
  Queue one(device());
  Queue two(device());
  one.launch(*module, {.grid = {1000}, .block = {100}, .shared_bytes = 4}, {memory(), 1});
  two.launch(*module, {.grid = {1000}, .block = {100}, .shared_bytes = 4}, {memory(), 2});
  one.finish();
  two.finish();
  EXPECT_THAT(read<int>(1), ElementsAre(5'000'000));
}

TEST_F(HostDevice, ModulesAreDistinctAndReallyUnload) {
  const std::string code =
      "template <int N> __global__ void k(int* out) { __shared__ int s; out[N] = s = N + 5; }";
  Queue queue(device());
  auto first = load({.code = code, .entry = "k<0>"});
  auto second = load({.code = code, .entry = "k<1>"});
  queue.launch(*first, {}, {memory()});
  queue.launch(*second, {}, {memory()});
  queue.finish();
  EXPECT_THAT(read<int>(2), ElementsAre(5, 6));
  EXPECT_THAT(must(read_file("/proc/self/maps")), HasSubstr("gantry-kernel"));
  first.reset();
  second.reset();
  EXPECT_THAT(must(read_file("/proc/self/maps")), Not(HasSubstr("gantry-kernel")));
}

TEST_F(HostDevice, RefusesWhatItCannotLoadOrLaunch) {
  const Compiled code = must(compile(append_digit()));
  EXPECT_THAT(device().load("", code.symbol), FailsWith(Code::kInvalidArgument, "cannot load"));
  EXPECT_THAT(device().load(std::string(4096, '\0'), code.symbol),
              FailsWith(Code::kInvalidArgument, "cannot load"));
  EXPECT_THAT(device().load(code.bytes.substr(0, 4096), code.symbol),
              FailsWith(Code::kInvalidArgument, "cannot load"));
  EXPECT_THAT(device().load(code.bytes, "absent"), FailsWith(Code::kInvalidArgument, "absent"));

  const auto module = must(device().load(code.bytes, code.symbol));
  EXPECT_OK(module->admit({}, {}));
  EXPECT_THAT(module->admit({}, {.cluster = {2}}), FailsWith(Code::kUnimplemented, "cluster"));
  EXPECT_THAT(module->admit({}, {.cooperative = true}), FailsWith(Code::kUnimplemented, "cooperative"));
}

}  // namespace
}  // namespace gantry::host_test

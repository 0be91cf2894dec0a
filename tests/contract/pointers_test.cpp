// Typed pointers, pointers inside structs, and buffers that hold addresses.
#include <csignal>

#include "common/files.h"
#include "tests/support/published.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;

struct Pair {
  int scale;
  const int* first;
  const int* second;
};

// A client with a kernel that follows pointers in a struct and in a table, and three buffers for them.
struct Follower {
  explicit Follower(Client connected) : client(std::move(connected)) {
    EXPECT_OK(client.write(a, std::array{1, 2}));
    EXPECT_OK(client.write(b, std::array{30}));
  }

  static Struct pair_of(BufferView first, BufferView second) {
    return Struct(Pair{.scale = 10, .first = nullptr, .second = nullptr})
        .point(offsetof(Pair, second), second)
        .point(offsetof(Pair, first), first);
  }
  // Makes out[0] ten times the pair's first plus its second, and out[1] the sum of what the table points to.
  void add_launch(Batch& batch, const Struct& pair, Arg lists) const {
    batch.launch(kernel, Arg::bytes_of(odd), pair, lists, out);
  }
  Batch batch_with(const Struct& pair, Arg lists = nullptr) const {
    Batch batch;
    add_launch(batch, pair, lists);
    return batch;
  }
  Batch fill_then_launch(std::initializer_list<BufferView> targets) const {
    Batch batch;
    batch.fill_addresses(table, targets);
    add_launch(batch, pair_of(a, a), table);
    return batch;
  }
  Status launch_with_table() { return client.submit(batch_with(pair_of(a, a), table)).wait(); }
  int result(const Batch& batch, std::size_t index) {
    run(client, batch);
    return contents(client, out)[index];
  }

  Client client;
  Kernel kernel =
      must(client.kernel({.code = R"(
      struct Odd { char bytes[3]; };
      struct Pair { int scale; const int* first; const int* second; };
      __global__ void follow(Odd odd, Pair pair, const int* const* lists, int* out) {
        out[0] = pair.scale * *pair.first + *pair.second + odd.bytes[2];
        out[1] = 0;
        for (int i = 0; lists != nullptr && i < 3; ++i) out[1] += lists[i] != nullptr ? *lists[i] : 0;
      })",
                          .entry = "follow",
                          .params = {"bytes3 odd", "bytes24 pair", "ptr lists", "ptr<i32> out"}}));
  std::array<char, 3> odd{};
  Buffer<int> a = must(client.buffer<int>(2));
  Buffer<int> b = must(client.buffer<int>(1));
  Buffer<int> out = must(client.buffer<int>(2));
  Buffer<std::uint64_t> table = must(client.buffer<std::uint64_t>(3));
};

GANTRY_SUITE(Pointers, every_setting());

TEST_P(Pointers, ATypedOneRefusesOnlyElementsThatAreKnownToDiffer) {
  Client client = connect();
  const Kernel kernel =
      must(client.kernel({.code = "#include <cuda_fp16.h>\n__global__ void k(gantry::Tensor<int, 1>, float* "
                                  "x, __half*) { *x += 1; }",
                          .entry = "k",
                          .params = {"tensor<i32, 1> t", "ptr<f32> x", "ptr<f16> h"}}));
  const auto ints = must(client.host_buffer<int>(2));
  const auto floats = must(client.buffer<float>(2));
  const auto with = [&](Arg x, Arg half = nullptr) {
    return client.submit(batch_of(kernel, tensor(ints, {2}), x, half)).wait();
  };
  const auto halves = must(client.buffer<std::uint16_t>(1));
  const auto bytes = must(client.buffer<std::byte>(4));
  EXPECT_OK(with(floats.view(1), halves));
  EXPECT_THAT(contents(client, floats), ElementsAre(0, 1));
  EXPECT_OK(with(bytes));

  const auto refused = FailsWith(Code::kInvalidArgument, "declared 'ptr<f32> x', and the buffer holds i32");
  EXPECT_THAT(with(ints), refused);
  EXPECT_THAT(with(ints.view(1)), refused);
  must(publish_pair(client, 1));
  const Published pair = must(client.open("pair"));
  EXPECT_THAT(with(must(pair.tensor("b")).data), refused);
  EXPECT_THAT(with(floats, floats),
              FailsWith(Code::kInvalidArgument, "'ptr<f16> h', and the buffer holds f32"));

  BufferView bits = ints;
  bits.element.reset();
  EXPECT_OK(with(bits));
  EXPECT_EQ(ints.span()[0], std::bit_cast<int>(1.F));
}

TEST_P(Pointers, InStructsAndTablesFollowTheirBatchesUnderReplayAndInANewWorker) {
  Follower f(connect());
  run_until_replayed(f.client, f.fill_then_launch({f.a, {}, f.b}));
  EXPECT_THAT(contents(f.client, f.out), ElementsAre(11, 31));
  Batch other;
  other.fill_addresses(f.table, {f.b, f.a.view(1), f.b});
  f.add_launch(other, Follower::pair_of(f.a.view(1), f.b), f.table);
  EXPECT_TRUE(run(f.client, other).replayed);
  EXPECT_THAT(contents(f.client, f.out), ElementsAre(50, 62));

  kill(static_cast<pid_t>(status().domains(0).worker_pid()), SIGKILL);
  ASSERT_TRUE(eventually([&] { return status().worker_restarts() == 1; }));
  f.odd[2] = 1;
  run(f.client, f.batch_with(Follower::pair_of(f.b, f.a), f.table));
  EXPECT_THAT(contents(f.client, f.out), ElementsAre(302, 62));
}

TEST_P(Pointers, ToAFreedBufferAreRefusedHoweverTheyAreReached) {
  Follower f(connect());
  const Batch in_struct = f.batch_with(Follower::pair_of(f.a, f.b));
  const Batch filling = f.fill_then_launch({f.a, f.b});
  run(f.client, in_struct);
  run(f.client, filling);
  const auto outer = must(f.client.buffer<std::uint64_t>(3));
  Batch nest;
  nest.fill_addresses(outer, {outer, f.table});
  run(f.client, nest);
  EXPECT_OK(f.launch_with_table());

  f.b = {};
  EXPECT_THAT(f.client.submit(in_struct).wait(), FailsWith(Code::kNotFound, "it was released"));
  EXPECT_THAT(f.client.submit(filling).wait(), FailsWith(Code::kNotFound, "item 0 (fill): address 1"));
  const auto stale = FailsWith(Code::kNotFound, "holds at byte 8 the address of buffer");
  for (int repeat = 0; repeat < 2; ++repeat) EXPECT_THAT(f.launch_with_table(), stale);
  EXPECT_THAT(f.client.submit(f.batch_with(Follower::pair_of(f.a, outer))).wait(), stale);

  // A batch that is only prepared stores nothing.
  EXPECT_OK(f.client.prepare(f.fill_then_launch({f.a, f.a})).wait());
  EXPECT_THAT(f.launch_with_table(), stale);
  ASSERT_OK(f.client.write(f.table.view(1), std::array<std::uint64_t, 1>{}));
  EXPECT_OK(f.launch_with_table());
  EXPECT_EQ(contents(f.client, f.out)[1], 1);
}

TEST_P(Pointers, ToPublishedAndHostBuffersAreCurrentInTheBatchThatGivesThem) {
  Follower f(connect());
  must(publish_pair(f.client, 4));
  const Published pair = must(f.client.open("pair"));
  const BufferView weights = must(pair.tensor("b")).data;
  const auto host = must(f.client.host_buffer<int>(1));
  const Batch in_struct = f.batch_with(Follower::pair_of(weights, host));
  const Batch in_table = f.fill_then_launch({weights, host});
  run_until_replayed(f.client, in_struct);
  run_until_replayed(f.client, in_table);

  must(publish_pair(f.client, 5));
  EXPECT_THAT(f.launch_with_table(), FailsWith(Code::kFailedPrecondition, "a published buffer"));
  host.span()[0] = 100;
  EXPECT_EQ(f.result(in_struct, 0), 150);
  host.span()[0] = 200;
  EXPECT_EQ(f.result(in_table, 1), 205);
  run(f.client, f.fill_then_launch({f.a, host}));
  EXPECT_THAT(f.launch_with_table(), FailsWith(Code::kFailedPrecondition, "a host buffer"));

  Batch clearing;
  clearing.fill(f.table, 0);
  f.add_launch(clearing, Follower::pair_of(f.a, f.a), f.table);
  EXPECT_EQ(f.result(clearing, 1), 0);
}

TEST_P(Pointers, ThatAreMisplacedAreRefused) {
  start({"--max-batch-items", "3"});
  Follower f(connect());
  const auto with = [&](std::size_t position, BufferView target) {
    return f.client.submit(f.batch_with(Follower::pair_of(f.a, f.a).point(position, target))).wait();
  };
  EXPECT_THAT(with(24, f.a), FailsWith(Code::kInvalidArgument, "byte 24 does not lie inside a struct of 24"));
  EXPECT_THAT(with(SIZE_MAX, f.a), FailsWith(Code::kInvalidArgument, "does not lie inside"));
  EXPECT_THAT(with(4, f.a), FailsWith(Code::kInvalidArgument, "overlaps"));
  EXPECT_THAT(with(8, Buffer<int>()), FailsWith(Code::kInvalidArgument, "never created"));

  const auto fill = [&](BufferView to, std::initializer_list<BufferView> targets) {
    Batch batch;
    batch.fill_addresses(to, targets);
    return f.client.submit(batch).wait();
  };
  const auto large = must(f.client.buffer<int>(8));
  EXPECT_THAT(fill(f.table.view(2), {f.a, f.a}), FailsWith(Code::kInvalidArgument, "2 addresses do not fit"));
  EXPECT_THAT(fill(f.table.view(3, 1), {f.a}), FailsWith(Code::kOutOfRange, "destination"));
  EXPECT_THAT(fill(large.view(1), {f.a}), FailsWith(Code::kInvalidArgument, "multiple of 8"));
  EXPECT_THAT(fill(f.table, {f.a, f.a.view(3)}), FailsWith(Code::kOutOfRange, "address 1"));
  EXPECT_THAT(fill(large, {f.a, f.a, f.a, f.a}), FailsWith(Code::kResourceExhausted, "--max-batch-items"));
  EXPECT_THAT(contents(f.client, f.table), ElementsAre(0, 0, 0));
}

TEST_P(Pointers, AreSavedWithAModelOnlyIfItsBatchStoresThem) {
  Follower f(connect());
  const auto folder = must(TemporaryFolder::create());
  const std::string path = folder.path() / "follow.model";
  ModelSpec spec{
      .inputs = {{.tensor = {.name = "a", .type = ScalarType::kI32, .shape = {2}}, .rows = f.a}},
      .outputs = {{.tensor = {.name = "out", .type = ScalarType::kI32, .shape = {2}}, .rows = f.out}},
      .weights = {f.b}};
  run(f.client, f.fill_then_launch({f.a, f.b}));
  spec.sizes[1] = f.batch_with(Follower::pair_of(f.a, f.a), f.table);
  run(f.client, spec.sizes[1]);
  EXPECT_THAT(f.client.save_model(path, spec), FailsWith(Code::kFailedPrecondition, "a model's buffer"));

  spec.sizes[1] = f.fill_then_launch({f.a.view(1), {}, f.b});
  ASSERT_OK(f.client.save_model(path, spec));
  ASSERT_OK(f.client.publish("follow", path));
  std::array<int, 2> answer{};
  ASSERT_OK(must(f.client.model("follow")).call(std::array{3, 4}, answer));
  EXPECT_THAT(answer, ElementsAre(33, 34));
}

}  // namespace
}  // namespace gantry::testing

#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::Each;

GANTRY_SUITE(BadInput, every_setting());

// Puts each mistake behind good items, and checks that none of them ran.
struct Victim {
  explicit Victim(Client connected)
      : client(std::move(connected)), add(must(client.kernel(add_spec()))), x(must(client.buffer<int>(8))) {}

  void expect(Code code, const std::string& text, const std::function<void(Batch&)>& mistake) {
    Batch batch;
    batch.fill(x, 9);
    batch.launch(add, x, 1, 8).block(8);
    mistake(batch);
    const Status status = client.submit(batch).wait();
    EXPECT_THAT(status, FailsWith(code, text));
    EXPECT_THAT(status, FailsWith(code, "item 2"));
    EXPECT_THAT(contents(client, x), Each(0)) << text;
  }

  void expect_to_go_on() {
    run(client, batch_of(add, x, 1, 1));
    EXPECT_EQ(contents(client, x)[0], 1);
  }

  Client client;
  Kernel add;
  Buffer<int> x;
};

constexpr Code kInvalid = Code::kInvalidArgument;

TEST_P(BadInput, WrongArgumentsAreNamed) {
  Victim v(connect());
  v.expect(kInvalid, "'amount': 2147483648 does not fit i32",
           [&](Batch& b) { b.launch(v.add, v.x, 1LL << 31, 8); });
  v.expect(kInvalid, "'amount': 1.5", [&](Batch& b) { b.launch(v.add, v.x, 1.5, 8); });
  v.expect(kInvalid, "'n': true", [&](Batch& b) { b.launch(v.add, v.x, 1, true); });
  v.expect(kInvalid, "'ptr x', and was given the number 4096",
           [&](Batch& b) { b.launch(v.add, 4096, 1, 8); });
  v.expect(kInvalid, "'i32 n', and was given a buffer", [&](Batch& b) { b.launch(v.add, v.x, 1, v.x); });
  v.expect(kInvalid, "was given 8 bytes", [&](Batch& b) { b.launch(v.add, v.x, 1, Arg::bytes_of(1.0)); });
  v.expect(kInvalid, "2 arguments for 3 parameters (x, amount, n)",
           [&](Batch& b) { b.launch(v.add, v.x, 1); });
  v.expect(Code::kOutOfRange, "offset 36", [&](Batch& b) { b.launch(v.add, v.x.view(9), 1, 8); });
  v.expect(Code::kOutOfRange, "offset", [&](Batch& b) { b.launch(v.add, v.x.view(SIZE_MAX / 4 + 1), 1, 8); });
  v.expect(kInvalid, "never created", [&](Batch& b) { b.launch(v.add, Buffer<int>(), 1, 8); });
  v.expect(kInvalid, "never created", [&](Batch& b) { b.launch(Kernel(), v.x, 1, 8).hint("n", 1); });
  v.expect_to_go_on();
}

TEST_P(BadInput, WrongGeometryIsNamed) {
  Victim v(connect());
  const auto add = [&](Batch& b) { return b.launch(v.add, v.x, 1, 8); };
  v.expect(kInvalid, "block (2048, 1, 1)", [&](Batch& b) { add(b).block(2048); });
  v.expect(kInvalid, "block (64, 32, 1)", [&](Batch& b) { add(b).block(64, 32); });
  v.expect(kInvalid, "block (0, 1, 1)", [&](Batch& b) { add(b).block(0); });
  v.expect(kInvalid, "grid (1, 65536, 1)", [&](Batch& b) { add(b).grid(1, 65536); });
  v.expect(kInvalid, "shared memory", [&](Batch& b) { add(b).shared_bytes(1 << 20); });
  v.expect(kInvalid, "cluster", [&](Batch& b) { add(b).cluster(0); });
  const Kernel bounded =
      must(v.client.kernel({.code = "__global__ void __launch_bounds__(64) k() {}", .entry = "k"}));
  v.expect(kInvalid, "limit of 64 threads", [&](Batch& b) { b.launch(bounded).block(128); });
  v.expect_to_go_on();
}

TEST_P(BadInput, WrongCopiesAndFillsAreNamed) {
  Victim v(connect());
  const std::array<std::byte, 3> three{};
  const std::array<std::byte, 8> eight{};
  v.expect(kInvalid, "overlap", [&](Batch& b) { b.copy(v.x.view(0, 4), v.x.view(3)); });
  v.expect(kInvalid, "do not fit", [&](Batch& b) { b.copy(v.x.view(0, 4), v.x.view(6)); });
  v.expect(Code::kOutOfRange, "source", [&](Batch& b) { b.copy(v.x.view(6, 3), v.x); });
  v.expect(Code::kOutOfRange, "destination", [&](Batch& b) { b.copy(v.x.view(0, 3), v.x.view(6, 3)); });
  v.expect(kInvalid, "not 3", [&](Batch& b) { b.fill_bytes(v.x, three); });
  v.expect(kInvalid, "multiples", [&](Batch& b) { b.fill_bytes(v.x.view(1, 2), eight); });
  v.expect_to_go_on();
}

TEST_P(BadInput, SourceThatIsWrongIsNamed) {
  Victim v(connect());
  const auto expect = [&](const std::string& text, const KernelSpec& spec, auto... args) {
    const Kernel kernel = must(v.client.kernel(spec));
    v.expect(kInvalid, text, [&](Batch& b) { b.launch(kernel, args...); });
  };
  expect(
      "typo.cu",
      {.code = "\xef\xbb\xbf__global__ void k() {\r\n  misspelt;\r\n}\r\n", .entry = "k", .file = "typo.cu"});
  expect("absent", {.code = "__global__ void k() {}", .entry = "absent"});
  expect("amount", {.code = add_spec().code, .entry = "add", .params = {"ptr x", "f32 amount", "i32 n"}},
         nullptr, 1, 1);
  v.expect_to_go_on();
}

TEST_P(BadInput, AWrongDeclarationFailsAtOnce) {
  Client client = connect();
  EXPECT_THAT(client.kernel({.entry = "k", .params = {"float a"}}),
              FailsWith(kInvalid, "unknown type 'float'"));
  EXPECT_THAT(client.kernel({.entry = "k", .params = {"f32 a"}, .dynamic = {"b"}}),
              FailsWith(kInvalid, "'b'"));
  EXPECT_THAT(client.kernel({.code = "x"}), FailsWith(kInvalid, "entry"));
  EXPECT_THAT(client.kernel({.entry = "k\xff"}), FailsWith(kInvalid, "UTF-8"));
  EXPECT_OK(client.kernel(add_spec()));
}

TEST_P(BadInput, AnotherClientsHandlesAreRefused) {
  Victim v(connect());
  Victim other(connect());
  v.expect(Code::kNotFound, "another client", [&](Batch& b) { b.launch(v.add, other.x, 1, 8); });
  v.expect(Code::kNotFound, "another client", [&](Batch& b) { b.launch(other.add, v.x, 1, 8); });
  v.expect(Code::kNotFound, "another client", [&](Batch& b) { b.copy(v.x, other.x); });
  EXPECT_THAT(v.client.write(other.x, std::array{1}), FailsWith(Code::kNotFound, "another client"));
  EXPECT_THAT(v.client.evict(other.add), FailsWith(Code::kNotFound, "another client"));
  EXPECT_THAT(contents(other.client, other.x), Each(0));
  v.expect_to_go_on();
}

TEST_P(BadInput, ABatchThatHasRunManyTimesIsStillChecked) {
  Victim v(connect());
  std::optional<Buffer<int>> other = must(v.client.buffer<int>(8));
  const BufferView view = *other;
  const auto submit = [&](BufferView to, double amount, std::uint32_t block) {
    Batch batch = batch_of(v.add, v.x, 1, 1);
    batch.launch(v.add, to, amount, 1).block(block);
    return v.client.submit(batch).wait();
  };
  for (int i = 0; i < 5; ++i) ASSERT_OK(submit(view, 1, 1));
  EXPECT_THAT(submit(view, 0.5, 1), FailsWith(kInvalid, "amount"));
  EXPECT_THAT(submit(view, 1, 2048), FailsWith(kInvalid, "block"));
  EXPECT_THAT(submit(other->view(9), 1, 1), FailsWith(Code::kOutOfRange, "offset"));
  EXPECT_OK(submit(view, 1, 1));
  other.reset();
  EXPECT_THAT(submit(view, 1, 1), FailsWith(Code::kNotFound, "released"));
  EXPECT_EQ(contents(v.client, v.x)[0], 6);
}

TEST_P(BadInput, AFreedHandleDoesNotReachTheSlotsNextOwner) {
  Victim v(connect());
  const BufferView stale = must(v.client.buffer<int>(8));
  const auto next = must(v.client.buffer<int>(8));
  v.expect(Code::kNotFound, "released", [&](Batch& b) { b.launch(v.add, stale, 1, 8); });
  EXPECT_THAT(contents(v.client, next), Each(0));
}

}  // namespace
}  // namespace gantry::testing

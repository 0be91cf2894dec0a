#include <fmt/core.h>

#include <cmath>
#include <cstdlib>

#include "tests/checking/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

GANTRY_SUITE(Checking, every_setting());
GANTRY_SUITE(CheckingOnce, each_device());

TEST_P(Checking, AWriteOfOneByteInAMarginNamesItsItemBufferAndOffset) {
  Client client = connect_checked(options());
  const Kernel poke = must(client.kernel(poke_spec()));
  const auto before = must(client.buffer<char>(64));
  const auto on_device = must(client.buffer<char>(61));
  const auto on_host = must(client.host_buffer<char>(61));
  const auto large = must(client.buffer<char>(2 << 20));
  const auto after = must(client.buffer<char>(64));
  for (const Buffer<char>* x : std::array<const Buffer<char>*, 3>{&on_device, &on_host, &large}) {
    const int size = static_cast<int>(x->size());
    for (const int at : {size, -1, size + 65535, -65536}) {
      Batch batch = batch_of(poke, *x, 0, 1);
      batch.launch(poke, *x, at, 0);
      batch.launch(poke, *x, 1, 1);
      EXPECT_THAT(abort_message(client.submit(batch)),
                  AllOf(HasSubstr("item 1 (launch poke) wrote"),
                        HasSubstr(at < 0 ? "before the start" : "past the end"), HasSubstr("takes as 'x'"),
                        HasSubstr(fmt::format("at offset {};", at))));
    }
    // The margins are whole again, and only the items before each fault have run.
    launch(client, poke, *x, size - 1, 3);
    const std::vector<char> values = contents(client, *x);
    EXPECT_EQ(values[0], 1);
    EXPECT_EQ(values[1], 0);
    EXPECT_EQ(values.back(), 3);
  }
  EXPECT_EQ(on_host.span().back(), 3);
  EXPECT_THAT(contents(client, before), Each(0));
  EXPECT_THAT(contents(client, after), Each(0));
  EXPECT_EQ(status().worker_restarts(), 0);
}

TEST_P(CheckingOnce, ACopyOfOneMarginToAnotherIsFound) {
  Client client = connect_checked(options());
  const Kernel copy = must(client.kernel(
      {.code = "__global__ void copy(char* to, const char* from) { to[threadIdx.x] = from[threadIdx.x]; }",
       .entry = "copy",
       .params = {"ptr to", "ptr from"}}));
  const auto to = must(client.buffer<char>(32));
  const auto from = must(client.buffer<char>(32));
  ASSERT_OK(client.label(to, "board"));
  Batch batch;
  batch.launch(copy, to, from).block(33);
  EXPECT_THAT(abort_message(client.submit(batch)),
              HasSubstr("past the end of buffer 'board', which has 32 bytes: at offset 32"));
}

TEST_P(CheckingOnce, AWriteThroughAStoredAddressIsFound) {
  Client client = connect_checked(options());
  const Kernel follow =
      must(client.kernel({.code = "__global__ void follow(int** table) { table[0][4] += 1; }",
                          .entry = "follow",
                          .params = {"ptr table"}}));
  const auto x = must(client.buffer<int>(4));
  const auto table = must(client.buffer<std::uint64_t>(1));
  ASSERT_OK(client.label(x, "x"));
  Batch store;
  store.fill_addresses(table, {x});
  run(client, store);
  EXPECT_THAT(abort_message(client.submit(batch_of(follow, table))),
              HasSubstr("buffer 'x', which has 16 bytes: at offset 16 (from element 4 of 4 i32)"));
}

TEST_P(Checking, OnlyTheItemThatMakesANewNanFails) {
  Client client = connect_checked(options());
  const Kernel root = must(client.kernel(root_spec()));
  const auto x = must(client.buffer<float>(8));
  const auto y = must(client.host_buffer<float>(8));
  // NaNs that the client stores or copies are no fault, and nor is leaving them.
  Batch poison;
  poison.fill(x, NAN);
  poison.launch(root, x, 0, 4.0f);
  poison.launch(root, x, 1, 4.0f);
  poison.copy(x, y);
  run(client, poison);

  // This leaves fewer NaNs than there were, and still makes a new one.
  Batch batch = batch_of(root, x, 2, 4.0f);
  batch.launch(root, x, 3, 4.0f);
  batch.launch(root, x, 1, -1.0f);
  EXPECT_THAT(
      abort_message(client.submit(batch)),
      HasSubstr("item 2 (launch root) made a NaN in the buffer that it takes as 'x', at element 1 of 8 f32"));
  launch(client, root, x, 4, 9.0f);
  EXPECT_EQ(contents(client, x)[4], 3);

  EXPECT_THAT(abort_message(client.submit(batch_of(root, y, 0, -1.0f))), HasSubstr("at element 0"));
  ASSERT_OK(client.write(x, std::array{NAN}));
  launch(client, root, x, 5, 9.0f);
}

TEST_P(CheckingOnce, NansCountInEveryFloatTypeAndInNoOther) {
  Client client = connect_checked(options());
  const Kernel put = must(client.kernel(
      {.code = "__global__ void put(unsigned long long* x, unsigned long long bits) { *x = bits; }",
       .entry = "put",
       .params = {"ptr x", "u64 bits"}}));
  const std::array<std::pair<ScalarType, std::uint64_t>, 4> infinities{
      {{ScalarType::kF16, 0xfc00},
       {ScalarType::kBf16, 0xff80},
       {ScalarType::kF32, 0xff800000},
       {ScalarType::kF64, 0xfff0000000000000}}};
  for (const auto& [type, infinity] : infinities) {
    const auto x = must(client.buffer<std::byte>(8));
    launch(client, put, x, infinity + 1);
    ASSERT_OK(client.label(x, "", type));
    launch(client, put, x, infinity);
    EXPECT_THAT(abort_message(client.submit(batch_of(put, x, infinity + 1))), HasSubstr("made a NaN"));
  }
  launch(client, put, must(client.buffer<int>(2)), UINT64_MAX);
}

TEST_P(CheckingOnce, AMatmulThatMakesANanFails) {
  Client client = connect_checked(options());
  const auto a = must(client.buffer<float>(16));
  const auto zeros = must(client.buffer<float>(16));
  const auto out = must(client.buffer<float>(16));
  Batch batch;
  batch.fill(a, INFINITY);
  batch.matmul({.type = MatmulType::kF32, .m = 4, .n = 4, .k = 4, .a = {a}, .b = {zeros}, .out = {out}});
  EXPECT_THAT(abort_message(client.submit(batch)),
              HasSubstr("item 1 (matmul) made 16 NaNs in the buffer that it takes as 'out'"));
}

TEST_P(CheckingOnce, AClientThatAllowsNansStillHasMargins) {
  Client client = connect_checked(options(), true);
  const Kernel root = must(client.kernel(root_spec()));
  const auto x = must(client.buffer<float>(8));
  launch(client, root, x, 0, -1.0f);
  EXPECT_THAT(abort_message(client.submit(batch_of(root, x, 8, 4.0f))),
              HasSubstr("offset 32, up to offset 35 (from element 8 of 8 f32)"));
}

TEST_P(Checking, BatchesBehindAFailedCheckDoNotRun) {
  Client client = connect_checked(options());
  const Kernel poke = must(client.kernel(poke_spec()));
  const auto x = must(client.buffer<char>(4));
  Ticket wrong = client.submit(batch_of(poke, x, 4, 1));
  EXPECT_THAT(abort_message(client.submit(batch_of(poke, x, 0, 1))), HasSubstr("did not run"));
  EXPECT_THAT(abort_message(std::move(wrong)), HasSubstr("poke"));
  launch(client, poke, x, 1, 1);
  EXPECT_THAT(contents(client, x), ElementsAre(0, 1, 0, 0));
}

TEST_P(Checking, AnAssertGivesItsItemItsTextAndWhatWasPrinted) {
  Client bystander = connect();
  Client client = connect_checked(options());
  const Kernel insist = must(client.kernel(insist_spec()));
  const Kernel poke = must(client.kernel(poke_spec()));
  const auto x = must(client.buffer<char>(4));
  ASSERT_OK(client.label(x, "x"));
  const std::uint32_t shared_worker = status().domains(0).worker_pid();
  Batch batch = batch_of(insist, 1);
  batch.launch(insist, 5);
  batch.launch(insist, 2);
  Ticket ticket = client.submit(batch, {.report = true});
  EXPECT_THAT(ticket.wait(), FailsWith(Code::kAborted, "item 1 (launch insist) faulted"));
  EXPECT_THAT(ticket.wait().message(), HasSubstr("rules.cu:3: assertion `n < 3` failed in void insist(int)"));
  EXPECT_EQ(ticket.report().printed, "n is 1\nn is 5\n");

  EXPECT_EQ(status().domains(0).worker_pid(), shared_worker);
  EXPECT_THAT(abort_message(client.submit(batch_of(poke, x, 4, 1))), HasSubstr("buffer 'x'"))
      << "the next worker checks too";
}

TEST_P(CheckingOnce, AnAssertInAHeaderNamesThatHeader) {
  Client client = connect_checked(options());
  const Kernel kernel = must(
      client.kernel({.code = "#include \"lib/bounds.h\"\n__global__ void outer(int n) { inner(n); }",
                     .entry = "outer",
                     .params = {"i32 n"},
                     .headers = {{"lib/bounds.h", "\n__device__ void inner(int n) { assert(n != 7); }"}}}));
  EXPECT_THAT(abort_message(client.submit(batch_of(kernel, 7))),
              AllOf(HasSubstr("item 0 (launch outer)"), HasSubstr("lib/bounds.h:2: assertion `n != 7`")));
}

TEST_P(CheckingOnce, ATrapNamesItsItem) {
  Client client = connect_checked(options());
  const Kernel trap = must(client.kernel(trap_spec()));
  const auto x = must(client.buffer<int>(4));
  Batch batch;
  batch.fill(x, 1);
  batch.launch(trap, true).grid(0);
  for (const bool now : {false, true, false}) batch.launch(trap, now);
  EXPECT_THAT(abort_message(client.submit(batch)), HasSubstr("item 3 (launch trap) faulted"));
}

TEST_P(CheckingOnce, ABatchThatPassesItsTimeLimitNamesItsItem) {
  ConnectOptions hasty = options();
  hasty.batch_time_limit = std::chrono::milliseconds(1000);
  Client client = connect_checked(hasty);
  const Kernel nap = must(client.kernel(nap_spec()));
  Batch batch = batch_of(nap, 0);
  batch.launch(nap, 20'000);
  EXPECT_THAT(abort_message(client.submit(batch)),
              HasSubstr("time limit of 1000 ms, in item 1 (launch nap)"));
}

TEST_P(Checking, WhatKernelsPrintGoesToTheReportOrElseToStandardError) {
  Client client = connect_checked(options());
  const Kernel insist = must(client.kernel(insist_spec()));
  Batch batch = batch_of(insist, 1);
  batch.launch(insist, 9).grid(4, 0);
  batch.launch(insist, 2);
  const std::string warning = "item 1 (launch insist) has the empty grid (4, 0, 1), so it runs nothing";

  ::testing::internal::CaptureStderr();
  const BatchReport report = run(client, batch);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(report.printed, "n is 1\nn is 2\n");
  EXPECT_THAT(report.warnings, ElementsAre(warning));

  ::testing::internal::CaptureStderr();
  EXPECT_OK(client.submit(batch).wait());
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "n is 1\nn is 2\ngantry: " + warning + "\n");
  EXPECT_THAT(daemon().log(), Not(HasSubstr("n is 1")));
}

TEST_P(Checking, ManyBatchesThatPrintMuchAllEndWithTheStartOfTheirText) {
  Client client = connect_checked(options());
  const Kernel chatter = must(client.kernel(
      {.code =
           R"(__global__ void chatter(int n) { for (int i = 0; i < 1000; ++i) printf("%d %99d\n", n, i); })",
       .entry = "chatter",
       .params = {"i32 n"}}));
  std::vector<Ticket> tickets;
  while (tickets.size() < 10)
    tickets.push_back(client.submit(batch_of(chatter, tickets.size()), {.report = true}));
  for (int n = 0; Ticket & ticket : tickets) {
    ASSERT_OK(ticket.wait());
    EXPECT_THAT(ticket.report().printed, AllOf(::testing::StartsWith(fmt::format("{} {:99}\n", n++, 0)),
                                               ::testing::EndsWith("(and 36464 more bytes)\n")));
  }
}

TEST_P(Checking, AFailureWhoseTicketIsDroppedGoesToStandardError) {
  Client client = connect_checked(options());
  const Kernel poke = must(client.kernel(poke_spec()));
  const auto x = must(client.buffer<char>(4));
  ::testing::internal::CaptureStderr();
  abort_message(client.submit(batch_of(poke, x, 4, 1)));
  client.submit(batch_of(poke, x, 5, 1));
  {
    const Ticket unread = client.submit(batch_of(poke, x, 0, 1));
    abort_message(client.submit(Batch()));
  }
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              AllOf(Not(HasSubstr("offset 4")), HasSubstr("offset 5"), HasSubstr("did not run")));
}

TEST_P(CheckingOnce, ANanThatTheProgramWritesMeanwhileIsNoItemsFault) {
  Client client = connect_checked(options());
  const auto on_host = must(client.host_buffer<float>(1));
  const auto on_device = must(client.buffer<float>(1));
  const MappedBuffer mapped = must(client.map(on_device));
  const Gate gate(client);
  Ticket held = client.submit(gate.batch());
  ASSERT_TRUE(eventually([&] { return gate.entered(); }));
  on_host.span()[0] = NAN;
  if (!on_gpu()) *static_cast<float*>(mapped.data.get()) = NAN;
  gate.open();
  EXPECT_OK(held.wait());
}

TEST_P(CheckingOnce, TheEnvironmentCanAskForChecking) {
  const ConnectOptions plain = options();
  const auto connect_with = [&](const char* value) {
    setenv("GANTRY_CHECK", value, 1);
    auto client = gantry::connect(plain);
    unsetenv("GANTRY_CHECK");
    return client;
  };
  const auto makes_nan = [&](const char* value) {
    Client client = must(connect_with(value));
    return client.submit(batch_of(must(client.kernel(root_spec())), must(client.buffer<float>(1)), 0, -1.0f))
        .wait();
  };
  EXPECT_THAT(makes_nan("1"), FailsWith(Code::kAborted, "NaN"));
  EXPECT_OK(makes_nan("allow-nan"));
  EXPECT_OK(makes_nan("0"));
  EXPECT_THAT(connect_with("yes"), FailsWith(Code::kInvalidArgument, "must be 0, 1 or allow-nan"));
}

TEST_P(CheckingOnce, ACheckedClientCanMapPublishAndFreeBuffers) {
  Client client = connect_checked(options());
  const Kernel add = must(client.kernel(add_spec()));
  const std::array values{1, 2};
  ASSERT_OK(client
                .publish("weights",
                         std::array{TensorData{"w", ScalarType::kI32, {2}, std::as_bytes(std::span(values))}})
                .status());
  const Published weights = must(client.open("weights"));
  for (int round = 0; round < 3; ++round) {
    const auto x = must(client.host_buffer<int>(2));
    Batch batch;
    batch.copy(must(weights.tensor("w")).data, x);
    batch.launch(add, x, round, 2).block(2);
    EXPECT_FALSE(run(client, batch).replayed);
    EXPECT_EQ(static_cast<const int*>(must(client.map(x)).data.get())[1], 2 + round);
  }
}

TEST_P(CheckingOnce, MarginsCountAgainstTheLimitOnBufferBytes) {
  start({"--max-buffer-bytes", "200000"});
  Client client = connect_checked(options());
  auto first = client.buffer<char>(1);
  ASSERT_OK(first.status());
  EXPECT_THAT(client.buffer<char>(1), FailsWith(Code::kResourceExhausted, "margin"));
}

}  // namespace
}  // namespace gantry::testing

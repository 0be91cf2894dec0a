#include <numeric>

#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

GANTRY_SUITE(Buffers, every_setting());

TEST_P(Buffers, AreAlignedAndHoldZerosEvenWhenReused) {
  Client client = connect();
  const Kernel address =
      must(client.kernel({.code = "__global__ void k(unsigned long long* p) { *p = (unsigned long long)p; }",
                          .entry = "k",
                          .params = {"ptr p"}}));
  const auto keeps_the_slab = must(client.buffer<char>(1));
  for (const std::size_t count : {3, 3, 100'000, 100'000}) {
    const auto buffer = must(client.buffer<std::uint64_t>(count));
    EXPECT_TRUE(contents(client, buffer) == std::vector<std::uint64_t>(count));
    Batch batch;
    batch.fill(buffer, ~std::uint64_t{0});
    batch.launch(address, buffer);
    run(client, batch);
    EXPECT_EQ(contents(client, buffer)[0] % 256, 0);
  }
  EXPECT_EQ(must(client.host_buffer<int>(0)).span().size(), 0);
  EXPECT_THAT(contents(client, must(client.buffer<int>(0))), ElementsAre());
}

TEST_P(Buffers, LargeOnesGoInAndOutWhole) {
  Client client = connect();
  std::vector<int> values(2'500'001);
  std::iota(values.begin(), values.end(), 1);
  const auto device = must(client.buffer<int>(values.size()));
  ASSERT_OK(client.write(device, values));
  EXPECT_TRUE(contents(client, device) == values);

  const auto in = must(client.host_buffer<int>(values.size()));
  const auto out = must(client.host_buffer<int>(values.size()));
  std::ranges::reverse_copy(values, in.span().begin());
  Batch batch;
  batch.copy(in, device);
  batch.copy(device, out);
  run(client, batch);
  EXPECT_TRUE(std::ranges::equal(out.span(), in.span()));

  EXPECT_THAT(client.write(device.view(1, values.size()), values),
              FailsWith(Code::kOutOfRange, "do not fit"));
  EXPECT_TRUE(std::ranges::equal(contents(client, device), in.span())) << "a refused write changes nothing";
}

TEST_P(Buffers, FillsOfEveryWidthGiveTheSameResultWhenReplayed) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto check = [&]<typename T>(T value) {
    const auto device = must(client.buffer<T>(100'002));
    const auto host = must(client.host_buffer<T>(3));
    Batch batch;
    batch.fill(device, T{});
    batch.fill_bytes(device.view(1, 100'000), std::as_bytes(std::span(&value, 1)));
    batch.fill(host, value);
    batch.launch(add, nullptr, 0, 0);
    std::vector<T> expected(100'002, value);
    expected.front() = expected.back() = T{};
    run(client, batch);
    EXPECT_TRUE(contents(client, device) == expected) << sizeof value;
    run_until_replayed(client, batch);
    EXPECT_TRUE(contents(client, device) == expected) << sizeof value;
    EXPECT_THAT(contents(client, host), Each(value));
  };
  check(std::uint8_t{0x12});
  check(std::uint16_t{0x1234});
  check(1.5F);
  check(std::uint64_t{0x0123456789abcdef});
}

TEST_P(Buffers, InputKernelAndOutputAreOneBatch) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto in = must(client.host_buffer<int>(2));
  const auto x = must(client.buffer<int>(2));
  const auto out = must(client.host_buffer<int>(2));
  Batch batch;
  batch.copy(in, x);
  batch.launch(add, x, 10, 2).block(2);
  batch.copy(x, out);
  run_until_replayed(client, batch);
  for (const int value : {1, 1, 0, 7}) {
    in.span()[1] = value;
    std::ranges::fill(out.span(), -1);
    run(client, batch);
    EXPECT_THAT(out.span(), ElementsAre(10, value + 10));
  }
}

TEST_P(Buffers, BatchesInFlightSeeEachOthersWritesToAHostBuffer) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const auto shared = must(client.host_buffer<int>(2));
  shared.span()[0] = 100;
  const Batch batch = batch_of(add, shared, 1, 1);
  for (int i = 0; i < 19; ++i) client.submit(batch);
  Ticket last = client.submit(batch);
  shared.span()[1] = 5;  // No batch touches this element.
  ASSERT_OK(last.wait());
  EXPECT_THAT(shared.span(), ElementsAre(120, 5));
}

TEST_P(Buffers, AFreeWaitsForTheBatchesBeforeIt) {
  Client client = connect();
  const Kernel nap = must(client.kernel(nap_spec()));
  const auto out = must(client.buffer<int>(1));
  std::optional<Ticket> ticket;
  {
    const Kernel add = must(client.kernel(add_spec()));
    const auto scratch = must(client.buffer<int>(1 << 20));
    client.submit(batch_of(nap, 30));
    Batch batch = batch_of(add, scratch, 42, 1);
    batch.copy(scratch.view(0, 1), out);
    ticket = client.submit(batch);
  }
  ASSERT_OK(ticket->wait());
  EXPECT_THAT(contents(client, out), ElementsAre(42));
  EXPECT_TRUE(eventually([&] { return status().buffer_bytes() == sizeof(int); }));
}

TEST_P(Buffers, TheEndOfAClientFreesWhatItOwned) {
  std::optional<Client> client = connect();
  const auto device = must(client->buffer<char>(1000));
  const auto host = must(client->host_buffer<char>(24));
  EXPECT_EQ(metric("gantry_clients"), 1);
  EXPECT_EQ(metric("gantry_buffer_bytes"), 1024);
  client.reset();
  EXPECT_TRUE(eventually([&] { return status().clients() == 0 && status().buffer_bytes() == 0; }));
  EXPECT_THAT(host.span(), Each(0)) << "its mapping stays for as long as its owner";
}

}  // namespace
}  // namespace gantry::testing

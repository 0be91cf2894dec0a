// A small set of tensors to publish, and a client that reads them.
#pragma once

#include "tests/support/kernels.h"

namespace gantry::testing {

// Tensors "a" and "b", whose elements all hold the value.
inline Result<std::uint64_t> publish_pair(Client& client, int value, std::int64_t length = 3) {
  const std::vector<int> values(length, value);
  const auto bytes = std::as_bytes(std::span(values));
  const std::array<TensorData, 2> tensors{
      {{"b", ScalarType::kI32, {length}, bytes}, {"a", ScalarType::kI32, {1, length}, bytes}}};
  return client.publish("pair", tensors);
}

struct PairReader {
  explicit PairReader(Client connected)
      : client(std::move(connected)),
        pair(must(client.open("pair"))),
        fetch(must(
            client.kernel({.code = "__global__ void fetch(int* out, const int* from) { *out = from[2]; }",
                           .entry = "fetch",
                           .params = {"ptr out", "ptr from"}}))),
        out(must(client.host_buffer<int>(2))) {}

  // A kernel reads the one tensor, and a copy the other.
  Batch batch() const {
    Batch items = batch_of(fetch, out, must(pair.tensor("a")).data);
    const BufferView b = must(pair.tensor("b")).data;
    items.copy({b.handle, b.offset, sizeof(int)}, out.view(1));
    return items;
  }

  // The generation that a batch used, and the two values that it saw.
  std::array<std::uint64_t, 3> read() {
    Ticket ticket = client.submit(batch());
    if (const Status status = ticket.wait(); !status.ok()) throw std::runtime_error(status.to_string());
    return {ticket.generation(pair), static_cast<std::uint64_t>(out.span()[0]),
            static_cast<std::uint64_t>(out.span()[1])};
  }

  Client client;
  Published pair;
  Kernel fetch;
  HostBuffer<int> out;
};

}  // namespace gantry::testing

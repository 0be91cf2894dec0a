// A client that counts in a buffer, and can fault its worker.
#pragma once

#include "tests/support/kernels.h"

namespace gantry::testing {

struct Counter {
  explicit Counter(Client connected)
      : client(std::move(connected)),
        add(must(client.kernel(add_spec()))),
        trap(must(client.kernel(trap_spec()))),
        x(must(client.buffer<int>(1))) {
    Batch both = step();
    both.launch(trap, false);
    EXPECT_OK(client.specialize(both).wait());
  }

  Batch step() const { return batch_of(add, x, 1, 1); }
  Status count() { return client.submit(step()).wait(); }
  Status fault() { return client.submit(batch_of(trap, true)).wait(); }
  int value() { return contents(client, x)[0]; }

  Client client;
  Kernel add;
  Kernel trap;
  Buffer<int> x;
};

}  // namespace gantry::testing

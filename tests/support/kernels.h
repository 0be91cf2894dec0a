// Small kernels, and short ways to run them, for tests against a daemon.
#pragma once

#include <atomic>

#include "gantry/gantry.h"
#include "tests/support/daemon_fixture.h"
#include "tests/support/status_matchers.h"

namespace gantry::testing {

// x[i] += amount for i < n. It reads no hints.
inline KernelSpec add_spec() {
  return {.code = R"(__global__ void add(int* x, int amount, int n) {
                       const int i = blockIdx.x * blockDim.x + threadIdx.x;
                       if (i < n) x[i] += amount;
                     })",
          .entry = "add",
          .params = {"ptr x", "i32 amount", "i32 n"}};
}

// Writes the hints of p and n that it was compiled with.
inline KernelSpec echo_hints_spec() {
  return {.code = R"(__global__ void echo_hints(int* out, const char* p, long long n) {
                       out[0] = GANTRY_DIV(p);
                       out[1] = GANTRY_DIV(n);
                     })",
          .entry = "echo_hints",
          .params = {"ptr out", "ptr p", "i64 n"}};
}

// Faults the device if `now` is true.
inline KernelSpec trap_spec() {
  return {.code = "__global__ void trap(bool now) { if (now) __trap(); }",
          .entry = "trap",
          .params = {"bool now"}};
}

// Stays on the device for at least about that long.
inline KernelSpec nap_spec() {
  return {.code = "__global__ void nap(int ms) { for (int i = 0; i < ms; ++i) __nanosleep(1000000); }",
          .entry = "nap",
          .params = {"i32 ms"}};
}

// Runs the batch. An error fails the test.
inline BatchReport run(Client& client, const Batch& batch) {
  Ticket ticket = client.submit(batch, {.report = true});
  if (const Status status = ticket.wait(); !status.ok()) throw std::runtime_error(status.to_string());
  return ticket.report();
}

// Repeats the batch until it runs as a graph, and gives the number of runs.
inline int run_until_replayed(Client& client, const Batch& batch) {
  int runs = 0;
  EXPECT_TRUE(eventually([&] { return ++runs, run(client, batch).replayed; }));
  return runs;
}

template <typename... Args>
Batch batch_of(const Kernel& kernel, const Args&... args) {
  Batch batch;
  batch.launch(kernel, args...);
  return batch;
}

// Runs one thread of the kernel.
template <typename... Args>
LaunchReport launch(Client& client, const Kernel& kernel, const Args&... args) {
  return run(client, batch_of(kernel, args...)).launches.at(0);
}

template <typename T>
std::vector<T> contents(Client& client, const Buffer<T>& buffer) {
  std::vector<T> values(buffer.size());
  if (const Status status = client.read(buffer, values); !status.ok())
    throw std::runtime_error(status.to_string());
  return values;
}

// A batch that stays on the device until the test lets it go, or for about a minute. The client must use
// shared memory, since the kernel watches a host buffer. On a GPU nothing can be loaded meanwhile.
class Gate {
 public:
  explicit Gate(Client& client)
      : kernel_(must(client.kernel({.code = R"(__global__ void gate(volatile int* flags) {
                                                 flags[0] = 1;
                                                 for (int i = 0; i < 500000 && flags[1] == 0; ++i) __nanosleep(100000);
                                               })",
                                    .entry = "gate",
                                    .params = {"ptr flags"}}))),
        flags_(must(client.host_buffer<int>(2))) {
    EXPECT_OK(client.specialize(batch()).wait());
  }
  ~Gate() { open(); }

  Batch batch() const { return batch_of(kernel_, flags_); }
  void add_to(Batch& batch) const { batch.launch(kernel_, flags_); }
  bool entered() const { return std::atomic_ref(flags_.span()[0]).load() != 0; }
  void open() const { std::atomic_ref(flags_.span()[1]).store(1); }

 private:
  Kernel kernel_;
  HostBuffer<int> flags_;
};

}  // namespace gantry::testing

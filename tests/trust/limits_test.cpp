// Each limit names its flag, and the client that met it goes on.
#include "tests/support/daemon_fixture.h"
#include "tests/support/kernels.h"

namespace gantry::testing {
namespace {

auto names(const char* flag) { return FailsWith(Code::kResourceExhausted, flag); }

void expect_to_work(Client& client, const Kernel& add) {
  const auto numbers = must(client.buffer<int>(1));
  launch(client, add, numbers, 5, 1);
  EXPECT_EQ(contents(client, numbers), std::vector{5});
}

KernelSpec constant_spec() {
  return {
      .code = "__global__ void put(int* x) { *x = K; }", .entry = "put", .params = {"ptr x", "const i32 K"}};
}

// In `use`, ENDLESS stands for 10^15 times "+1".
KernelSpec endless_spec(const std::string& use) {
  KernelSpec spec = add_spec();
  spec.code += "\n#define M0 +1\n";
  for (int i = 0; i < 15; ++i)
    spec.code += fmt::format("#define M{0} M{1} M{1} M{1} M{1} M{1} M{1} M{1} M{1} M{1} M{1}\n", i + 1, i);
  spec.code += "#define ENDLESS M15\n" + use;
  return spec;
}

GANTRY_SUITE(Limits, every_setting());

TEST_P(Limits, ClientsAndDomains) {
  start({"--no-standby", "--max-clients=2", "--max-domains=1"});
  Client first = connect();
  ConnectOptions alone = options();
  alone.own_domain = true;
  EXPECT_THAT(gantry::connect(alone), names("--max-domains"));
  {
    const Client second = connect();
    EXPECT_THAT(gantry::connect(options()), names("--max-clients"));
    EXPECT_OK(first.buffer<int>(1));
  }
  EXPECT_TRUE(eventually([&] { return gantry::connect(options()).ok(); }));
}

TEST_P(Limits, WhatAClientHoldsAndSends) {
  start({"--no-standby", "--max-kernels=2", "--max-source-bytes=1KiB", "--max-buffers=2",
         "--max-buffer-bytes=4KiB", "--max-batch-items=3"});
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  KernelSpec large = add_spec();
  large.headers["large.h"] = std::string(1024, ' ');
  EXPECT_THAT(client.kernel(large), names("--max-source-bytes"));
  EXPECT_THAT(client.reload(add, std::string(1025, ' ')), names("--max-source-bytes"));
  const Kernel second = must(client.kernel(add_spec()));
  EXPECT_THAT(client.kernel(add_spec()), names("--max-kernels"));

  const auto numbers = must(client.buffer<int>(1));
  EXPECT_THAT(client.buffer<int>(1024), names("--max-buffer-bytes"));
  EXPECT_THAT(client.host_buffer<int>(1024), names("--max-buffer-bytes"));
  EXPECT_THAT(client.buffer<int>(SIZE_MAX), names("--max-buffer-bytes"));

  Batch batch;
  for (int i = 0; i < 3; ++i) batch.launch(add, numbers, 1, 1);
  EXPECT_OK(client.submit(batch).wait());
  batch.launch(add, numbers, 1, 1);
  EXPECT_THAT(client.submit(batch).wait(), names("--max-batch-items"));
  EXPECT_EQ(contents(client, numbers), std::vector{3});
  expect_to_work(client, add);

  const auto rest = must(client.buffer<int>(1023));
  EXPECT_THAT(client.buffer<int>(0), names("--max-buffers"));
}

GANTRY_SUITE(DeviceLimits, each_device());

TEST_P(DeviceLimits, QueuedCompiles) {
  start({"--no-standby", "--compilers=2", "--max-queued-compiles=1"});
  Client client = connect();
  const Kernel put = must(client.kernel(constant_spec()));
  const auto number = must(client.buffer<int>(1));
  Batch batch;
  for (int k = 0; k < 8; ++k) batch.launch(put, number, k);
  EXPECT_THAT(client.submit(batch).wait(), names("--max-queued-compiles"));
  // The refusal is not remembered against the variant.
  EXPECT_TRUE(eventually([&] { return client.submit(batch_of(put, number, 7)).wait().ok(); }));
  EXPECT_EQ(contents(client, number), std::vector{7});
}

TEST_P(DeviceLimits, CompileTime) {
  start({"--no-standby", "--max-compile-ms=4000"});
  Client client = connect();
  const auto number = must(client.buffer<int>(1));
  const KernelSpec slow = endless_spec("#if 0 ENDLESS\n#endif\n");
  EXPECT_THAT(client.submit(batch_of(must(client.kernel(slow)), number, 1, 1)).wait(),
              names("--max-compile-ms"));
  EXPECT_EQ(contents(client, number), std::vector{0});
}

TEST_P(DeviceLimits, CompileMemory) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer needs more address space than any limit";
#endif
  start({"--no-standby", "--max-compile-memory=512MiB"});
  Client client = connect();
  const KernelSpec greedy = endless_spec("__device__ const int total = 0 ENDLESS;");
  const auto number = must(client.buffer<int>(1));
  EXPECT_THAT(client.submit(batch_of(must(client.kernel(greedy)), number, 1, 1)).wait(),
              names("--max-compile-memory"));
  EXPECT_EQ(contents(client, number), std::vector{0});
}

TEST_P(DeviceLimits, VariantsAreEvictedRatherThanRefused) {
  start({"--no-standby", "--max-variants=2", "--max-cache-bytes=1"});
  Client client = connect();
  const Kernel put = must(client.kernel(constant_spec()));
  const auto number = must(client.buffer<int>(1));
  for (const int k : {1, 2, 3, 1}) {
    EXPECT_EQ(launch(client, put, number, k).resolved, Resolution::kCompiled);
    EXPECT_EQ(contents(client, number), std::vector{k});
    EXPECT_TRUE(eventually([&] { return status().variants() <= 2; }));
  }
}

TEST_P(DeviceLimits, RunningOutOfDeviceMemoryIsAnOrdinaryError) {
  start({"--no-standby", "--max-buffer-bytes=1PiB"});
  Client client = connect();
  EXPECT_THAT(client.buffer<char>(1ULL << 48), FailsWith(Code::kResourceExhausted, "out of device memory"));
  // Within the reserved addresses, but more than there is.
  const auto memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  EXPECT_THAT(client.buffer<char>(on_gpu() ? 400ULL << 30 : memory),
              FailsWith(Code::kResourceExhausted, "memory"));
  expect_to_work(client, must(client.kernel(add_spec())));
  EXPECT_EQ(status().worker_restarts(), 0);
}

}  // namespace
}  // namespace gantry::testing

// The rule that the batcher exists to keep: one thread at a time uses a client.
#include <gtest/gtest.h>

#include <functional>
#include <thread>

#include "client/src/client_state.h"

namespace gantry::detail {
namespace {

// A client with no daemon, which calls `while_waiting` once, in the middle of a wait.
class WaitingClient final : public ClientState {
 public:
  WaitingClient() : ClientState({}) {}

  std::function<void()> while_waiting;

 private:
  void advance(std::uint64_t /*number*/, TimePoint /*deadline*/) override {
    if (while_waiting) std::exchange(while_waiting, nullptr)();
  }
  Status link() override { return {}; }
  int transport_descriptor() override { return -1; }
  void look_for_loss() override {}
  std::uint32_t busy_clients() const override { return 0; }
  Result<v1::AttachResponse> exchange(const v1::AttachRequest&, Descriptors*) override {
    return v1::AttachResponse();
  }
  Status send(std::span<const std::byte>, std::uint32_t, TimePoint) override { return {}; }
  Status send_call(const wire::CallRequest&) override { return {}; }
  Result<Mapping> map_host_buffer(const v1::BufferHandle&, std::uint64_t, const Descriptors&) override {
    return Mapping();
  }
  void disconnect() override {}
};

TEST(ClientThreads, ThreadsMayTakeTurnsAndOneThreadsCallsMayNest) {
  WaitingClient client;
  client.while_waiting = [&] { EXPECT_TRUE(client.drain().ok()); };
  std::thread([&] { EXPECT_TRUE(client.drain().ok()); }).join();
  EXPECT_TRUE(client.drain().ok());
}

#ifdef GANTRY_CHECKS
TEST(ClientThreads, ABuildWithChecksAbortsWhenTwoThreadsUseAClientAtOnce) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  WaitingClient client;
  client.while_waiting = [&] { std::thread([&] { client.abandon(1); }).join(); };
  EXPECT_DEATH(static_cast<void>(client.drain()), "one_thread_at_a_time_uses_a_client");
}
#endif

}  // namespace
}  // namespace gantry::detail

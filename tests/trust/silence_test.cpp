// Peers that stop talking, and connections that never start to.
#include <csignal>
#include <thread>

#include "client/src/attach_stream.h"
#include "tests/support/daemon_fixture.h"
#include "tests/trust/sockets.h"
#include "tests/trust/visitor.h"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;

class Silence : public DaemonTest {
 protected:
  ConnectOptions start_on_tcp() {
    start({"--no-standby", "--listen=127.0.0.1:0", "--plaintext", "--keepalive-ms=1000"});
    return {.address = tcp_address(daemon())};
  }
};
INSTANTIATE_TEST_SUITE_P(, Silence, ::testing::Values(Setting{"host", Transport::kGrpc}),
                         ::testing::PrintToStringParamName());

TEST_P(Silence, AStoppedTcpClientIsDroppedAndLeaksNothingWhileOthersStay) {
  ConnectOptions tcp = start_on_tcp();
  tcp.keepalive = 500ms;
  Client idle = must(gantry::connect(tcp));
  const Visitor local(options());
  ASSERT_EQ(local.outcome(), "OK");
  local.kill(SIGSTOP);
  const std::uint64_t bytes = status().buffer_bytes();
  const std::size_t files = open_files(daemon()).size();

  const Visitor remote(tcp);
  ASSERT_EQ(remote.outcome(), "OK");
  EXPECT_GT(status().buffer_bytes(), bytes);
  remote.kill(SIGSTOP);
  EXPECT_TRUE(eventually([&] { return status().clients() <= 2; }));
  EXPECT_TRUE(eventually([&] { return open_files(daemon()).size() <= files; }));
  // Past gRPC's default patience with pings on a stream that carries no data.
  std::this_thread::sleep_for(1500ms);
  EXPECT_EQ(status().buffer_bytes(), bytes);
  EXPECT_EQ(status().clients(), 2);
  EXPECT_OK(idle.buffer<int>(1));
}

TEST_P(Silence, AClientNoticesAStoppedDaemon) {
  ConnectOptions tcp = start_on_tcp();
  tcp.keepalive = 500ms;
  Client client = must(gantry::connect(tcp));
  daemon().process().kill(SIGSTOP);
  EXPECT_THAT(client.buffer<int>(1), FailsWith(Code::kUnavailable, tcp.address));
  EXPECT_THAT(gantry::connect(tcp), FailsWith(Code::kUnavailable, tcp.address));
  daemon().process().kill(SIGCONT);
  EXPECT_TRUE(eventually([&] { return status().clients() == 0; }));
}

TEST_P(Silence, WhatNeverSaysHelloIsClosed) {
  const ConnectOptions tcp = start_on_tcp();
  const Descriptor mute = dial_tcp(daemon());
  const Descriptor mute_shm = dial_shm(daemon());
  const Descriptor without_calls = dial_tcp(daemon());
  // HTTP/2's preface, and an empty SETTINGS frame.
  send_bytes(without_calls,
             std::string("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n") + std::string("\0\0\0\4\0\0\0\0\0", 9));

  for (const auto& stream :
       {must(detail::AttachStream::open(tcp)), must(detail::AttachStream::open(options()))}) {
    ASSERT_TRUE(eventually([&] { return !stream->read().ok(); }));
    EXPECT_THAT(stream->read().status(), FailsWith(Code::kDeadlineExceeded, "no hello"));
  }
  EXPECT_TRUE(is_hung_up_on(mute));
  EXPECT_TRUE(is_hung_up_on(mute_shm));
  EXPECT_TRUE(is_hung_up_on(without_calls));
}

}  // namespace
}  // namespace gantry::testing

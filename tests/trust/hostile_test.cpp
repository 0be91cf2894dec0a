// Names and frames that no well-meant client sends.
#include <random>

#include "common/channel.h"
#include "common/ring_layout.h"
#include "tests/support/daemon_fixture.h"
#include "tests/support/kernels.h"
#include "tests/trust/sockets.h"

namespace gantry::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kName = "a\"} {0} {} %s\n#error forged\n\x1b[2Jgantry_clients 99";
constexpr std::string_view kShown = "a\"} {0} {} %s\\x0a#error forged\\x0a\\x1b[2Jgantry_clients 99";

auto shows_the_name_as_text() {
  return AllOf(HasSubstr(kShown), Not(HasSubstr("\x1b")), Not(HasSubstr("\n#error")));
}

std::string frame(std::uint32_t claimed_size, const std::string& body) {
  return std::string(reinterpret_cast<const char*>(&claimed_size), sizeof claimed_size) + body;
}

std::string frame(const v1::AttachRequest& request) {
  return frame(request.ByteSizeLong(), request.SerializeAsString());
}

GANTRY_SUITE(Hostile, each_device());

TEST_P(Hostile, ANameStaysTextInErrorsListingsAndMetrics) {
  Client client = connect();
  KernelSpec spec = add_spec();
  spec.name = spec.file = kName;
  const Kernel add = must(client.kernel(spec));
  const auto numbers = must(client.buffer<int>(1));
  launch(client, add, numbers, 3, 1);
  EXPECT_EQ(contents(client, numbers), std::vector{3});

  EXPECT_THAT(client.submit(batch_of(add, numbers)).wait().message(), shows_the_name_as_text());
  EXPECT_THAT(client.reload(add, "not C++").message(), shows_the_name_as_text());
  spec.params = {"no such type"};
  EXPECT_THAT(client.kernel(spec).status().message(), shows_the_name_as_text());
  EXPECT_EQ(must(detail::list_kernels(options())).kernels(0).name(), kShown);
  EXPECT_EQ(metric("gantry_clients"), 1);
  EXPECT_EQ(must(detail::evict_by_name(options(), std::string(kShown))).evicted(), 1);
}

TEST_P(Hostile, AnArgumentStaysTextInTheLog) {
  const Status refused =
      detail::LocalDaemon::start(GetParam().device, {"--runtime-dir", "/dev/null/" + std::string(kName)})
          .status();
  EXPECT_THAT(refused.message(), shows_the_name_as_text());
}

TEST_P(Hostile, BadFramesEndOnlyTheirOwnConnection) {
  Client bystander = connect();
  const Kernel add = must(bystander.kernel(add_spec()));
  const auto numbers = must(bystander.buffer<int>(1));
  launch(bystander, add, numbers, 1, 1);
  const std::size_t files = open_files(daemon()).size();

  v1::AttachRequest hello;
  hello.mutable_hello()->set_ring_version(wire::kRingVersion);
  const auto open = [&](bool greeted) {
    Channel channel(dial_shm(daemon()));
    v1::AttachResponse response;
    if (greeted) {
      EXPECT_TRUE(channel.send(hello).ok() && channel.receive(response).ok() && response.has_welcome());
    }
    return must(duplicate(channel.socket()));
  };
  std::mt19937 random(1);
  for (const bool greeted : {false, true}) {
    const Descriptor half_written = open(greeted);
    send_bytes(half_written, frame(hello).substr(0, 5));
    for (const std::string& bytes : {frame(UINT32_MAX, ""), frame(wire::kMaxRequestBytes + 1, "x"),
                                     frame(3, "\xff\xff\xff"), std::string("GET / HTTP/1.1\r\n\r\n")}) {
      const Descriptor socket = open(greeted);
      send_bytes(socket, bytes);
      EXPECT_TRUE(is_hung_up_on(socket));
    }
    for (int i = 0; i < 100; ++i) {
      std::string noise(random() % 64, 0);
      for (char& c : noise) c = static_cast<char>(random());
      send_bytes(open(greeted), frame(noise.size() + i % 2, noise));
    }
    launch(bystander, add, numbers, 1, 1);
  }
  EXPECT_EQ(contents(bystander, numbers), std::vector{3});
  EXPECT_TRUE(eventually([&] { return status().clients() == 1; }));
  EXPECT_TRUE(eventually([&] { return open_files(daemon()).size() <= files; }));
  EXPECT_EQ(status().worker_restarts(), 0);
}

}  // namespace
}  // namespace gantry::testing

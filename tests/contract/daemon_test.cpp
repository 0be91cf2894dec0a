// How gantryd starts.
#include "tests/support/daemon_fixture.h"

namespace gantry::testing {
namespace {

using detail::LocalDaemon;
using ::testing::HasSubstr;

TEST(Daemon, AutoSaysWhichDeviceItTook) {
  const LocalDaemon daemon = must(LocalDaemon::start("auto", {"--no-standby"}));
  const std::string expected = has_gpu() ? "cuda" : "host";
  EXPECT_EQ(must(connect(daemon.options())).device().kind, expected);
  EXPECT_THAT(daemon.log(), HasSubstr("device " + expected));
  EXPECT_EQ(daemon.log().find("no GPU is usable") == std::string::npos, has_gpu());
}

TEST(Daemon, CudaFailsClearlyWithoutAGpu) {
  if (has_gpu()) GTEST_SKIP() << "needs a machine without a GPU";
  EXPECT_THAT(LocalDaemon::start("cuda"), FailsWith(Code::kUnavailable, "cannot open device cuda"));
}

TEST(Daemon, WrongFlagsAreNamed) {
  EXPECT_THAT(LocalDaemon::start("host", {"--max-cache-bytes", "-5"}),
              FailsWith(Code::kUnavailable, "--max-cache-bytes"));
  EXPECT_THAT(LocalDaemon::start("tpu"), FailsWith(Code::kUnavailable, "--device"));
  EXPECT_THAT(LocalDaemon::start("host", {"--metrics-listen", "9464"}),
              FailsWith(Code::kUnavailable, "HOST:PORT"));
  EXPECT_THAT(LocalDaemon::start("host", {"--runtime-dir", "/tmp/" + std::string(120, 'x')}),
              FailsWith(Code::kUnavailable, "too long"));
}

TEST(Daemon, AClientSaysWhereItLookedForOne) {
  const TemporaryFolder folder = must(TemporaryFolder::create());
  const std::string path = folder.path() / "a b%?#";
  for (const Transport transport : {Transport::kAuto, Transport::kGrpc}) {
    EXPECT_THAT(connect({.runtime_dir = path, .transport = transport}), FailsWith(Code::kUnavailable, path));
  }
}

}  // namespace
}  // namespace gantry::testing

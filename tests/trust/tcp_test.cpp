// Who is admitted over TCP, and what a faulty set-up is told.
#include "common/endpoint.h"
#include "tests/support/daemon_fixture.h"
#include "tests/support/kernels.h"
#include "tests/trust/authority.h"
#include "tests/trust/sockets.h"

namespace gantry::testing {
namespace {

using detail::LocalDaemon;
using ::testing::HasSubstr;

// Its runtime directory cannot be made, so that it listens nowhere even if it takes the flags.
std::string complaint(std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--runtime-dir", "/dev/null/run"});
  return LocalDaemon::start("host", flags).status().message();
}

TEST(Endpoint, OnlyNumericLoopbackAddressesAndLocalhostCountAsLoopback) {
  for (const char* text : {"127.0.0.1:1", "127.9.9.9:0", "localhost:65535", "[::1]:1"})
    EXPECT_TRUE(must(Endpoint::parse(text)).loopback) << text;
  for (const char* text : {"0.0.0.0:1", "[::]:1"}) EXPECT_FALSE(must(Endpoint::parse(text)).loopback) << text;
  for (const char* text : {"", ":1", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:1x", "::1:1",
                           "[:1", "localhost.invalid:1"})
    EXPECT_FALSE(Endpoint::parse(text).ok()) << text;
}

TEST(TcpFlags, PlaintextAndMetricsStayOnLoopback) {
  EXPECT_THAT(complaint({"--metrics-listen=0.0.0.0:0"}),
              HasSubstr("--metrics-listen: '0.0.0.0' is not a loopback"));
  EXPECT_THAT(complaint({"--listen=[::]:0", "--plaintext"}),
              HasSubstr("--plaintext: '[::]' is not a loopback"));
}

TEST(TcpFlags, ListeningNeedsAllOfTlsOrNone) {
  EXPECT_THAT(complaint({"--listen=127.0.0.1:0"}),
              HasSubstr("give --tls-cert, --tls-key and --tls-client-ca"));
  EXPECT_THAT(complaint({"--listen=127.0.0.1:0", "--tls-cert=a", "--tls-key=b"}),
              HasSubstr("give --tls-cert"));
  EXPECT_THAT(complaint({"--listen=127.0.0.1:0", "--plaintext", "--tls-cert=a"}), HasSubstr("excludes"));
  EXPECT_THAT(complaint({"--tls-cert=a"}), HasSubstr("requires --listen"));
}

TEST(TcpFlags, AFaultyFileIsNamed) {
  Authority authority;
  const TlsFiles other = authority.issue("other");
  const auto with = [&](const char* flag, const std::string& file) {
    return complaint(authority.daemon_flags({flag, file}));
  };
  EXPECT_THAT(with("--tls-key", other.key + ".gone"), HasSubstr(other.key + ".gone: No such file"));
  EXPECT_THAT(with("--tls-cert", other.key), HasSubstr(other.key + " holds no PEM certificate"));
  EXPECT_THAT(with("--tls-client-ca", other.key), HasSubstr(other.key + " holds no PEM certificate"));
  EXPECT_THAT(with("--tls-key", other.ca), HasSubstr(other.ca + " holds no PEM private key"));
  EXPECT_THAT(with("--tls-key", other.key), HasSubstr(other.key + " is not the key of"));
}

TEST(TcpFlags, APortInUseIsNotShared) {
  const LocalDaemon first =
      must(LocalDaemon::start("host", {"--no-standby", "--listen=127.0.0.1:0", "--plaintext"}));
  EXPECT_THAT(LocalDaemon::start("host", {"--listen", tcp_address(first), "--plaintext"}),
              FailsWith(Code::kUnavailable, "cannot listen on " + tcp_address(first)));
}

GANTRY_SUITE(Tcp, each_device());

TEST_P(Tcp, AClientWithACertificateRunsKernels) {
  Authority authority;
  start(authority.daemon_flags({"--admin-cert=ada"}));
  const TlsFiles files = authority.issue("ada");
  for (const std::string& path : {files.certificate, files.key, files.ca}) {
    std::string as_notepad_saves = "\xEF\xBB\xBF";
    for (const char c : must(read_file(path))) as_notepad_saves += c == '\n' ? "\r\n" : std::string(1, c);
    ASSERT_OK(write_file(path, as_notepad_saves));
  }
  Client client = must(gantry::connect({.address = tcp_address(daemon()), .tls = files}));
  const auto numbers = must(client.buffer<int>(1));
  launch(client, must(client.kernel(add_spec())), numbers, 7, 1);
  EXPECT_EQ(contents(client, numbers), std::vector{7});
  EXPECT_EQ(status().domains(1).identity(), "cert:ada");
}

TEST_P(Tcp, OnlyAValidNamedCertificateOfTheAuthorityIsAdmitted) {
  Authority authority;
  Authority stranger;
  start(authority.daemon_flags({"--admin-cert=ada"}));
  const auto as = [&](const TlsFiles& files) {
    return gantry::connect({.address = tcp_address(daemon()), .tls = files});
  };
  TlsFiles forged = stranger.issue("ada");
  TlsFiles distrustful = authority.issue("ada");
  std::swap(forged.ca, distrustful.ca);

  EXPECT_THAT(as({}), FailsWith(Code::kUnavailable, "TLS"));
  EXPECT_THAT(as(forged), FailsWith(Code::kUnavailable, "TLS"));
  EXPECT_THAT(as(distrustful), FailsWith(Code::kUnavailable, "TLS"));
  EXPECT_THAT(as(authority.issue("ada", -1)), FailsWith(Code::kUnavailable, "TLS"));
  EXPECT_THAT(as(authority.issue("")), FailsWith(Code::kUnauthenticated, "common name"));
  EXPECT_THAT(as(authority.issue(std::string("ada\0x", 5))),
              FailsWith(Code::kUnauthenticated, "common name"));
  EXPECT_THAT(as({.ca = forged.ca}), FailsWith(Code::kInvalidArgument, "needs all of"));
  EXPECT_EQ(status().domains_size(), 1);
  EXPECT_OK(as(authority.issue("ada")));
}

TEST_P(Tcp, OnTheHostDeviceACertificateMustBeAnAdministrators) {
  Authority authority;
  start(authority.daemon_flags({"--admin-cert=ada"}));
  const ConnectOptions bob{.address = tcp_address(daemon()), .tls = authority.issue("bob")};
  if (on_gpu()) {
    EXPECT_OK(gantry::connect(bob));
    return;
  }
  EXPECT_THAT(gantry::connect(bob), FailsWith(Code::kPermissionDenied, "--admin-cert"));
  EXPECT_THAT(detail::get_status(bob), FailsWith(Code::kPermissionDenied, "--admin-cert"));
  EXPECT_THAT(daemon().log(), HasSubstr("[warning] the host device runs native code"));
}

TEST_P(Tcp, TheClientSendsPlaintextToLoopbackAndUnixSocketsOnly) {
  start({"--no-standby", "--listen=127.0.0.1:0", "--plaintext"});
  const int port = Endpoint::parse(tcp_address(daemon()))->port;
  EXPECT_OK(gantry::connect({.address = fmt::format("localhost:{}", port)}));
  EXPECT_OK(gantry::connect({.address = "unix:" + options().runtime_dir + "/grpc.sock"}));
  // Linux would take this address to the same daemon.
  EXPECT_THAT(gantry::connect({.address = fmt::format("0.0.0.0:{}", port)}),
              FailsWith(Code::kInvalidArgument, "needs a TLS certificate"));
  EXPECT_THAT(daemon().log(), HasSubstr("every local user"));
}

}  // namespace
}  // namespace gantry::testing

#include "tests/support/daemon_fixture.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "common/clock.h"
#include "common/descriptor.h"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;

std::string scrape(const std::string& address) {
  sockaddr_in server{};
  server.sin_family = AF_INET;
  server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  server.sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1)));
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const std::string_view request = "GET /metrics HTTP/1.0\r\n\r\n";
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0 ||
      write(socket.get(), request.data(), request.size()) < 0) {
    throw std::runtime_error("cannot scrape " + address);
  }
  std::string page;
  std::array<char, 4096> block{};
  for (ssize_t got = 0; (got = read(socket.get(), block.data(), block.size())) > 0;)
    page.append(block.data(), got);
  return page;
}

}  // namespace

void PrintTo(const Setting& setting, std::ostream* out) {
  *out << setting.device << (setting.transport == Transport::kGrpc ? "_grpc" : "_shm");
}

bool has_gpu() {
  static const bool found = detail::LocalDaemon::start("cuda", {"--no-standby"}).ok();
  return found;
}

bool eventually(const std::function<bool()>& condition) {
  for (const TimePoint deadline = Clock::now() + 60s; Clock::now() < deadline;
       std::this_thread::sleep_for(2ms)) {
    if (condition()) return true;
  }
  return false;
}

void DaemonTest::SetUp() {
  const char* only = std::getenv("GANTRY_TEST_DEVICE");
  if (only != nullptr && GetParam().device != only) GTEST_SKIP() << "GANTRY_TEST_DEVICE is " << only;
  if (only == nullptr && on_gpu() && !has_gpu()) GTEST_SKIP() << "needs a GPU";
}

void DaemonTest::TearDown() {
  if (!daemon_) return;
  EXPECT_EQ(daemon_->stop(), 0);
  if (HasFailure()) std::cerr << "The daemon's log:\n" << daemon_->log();
}

void DaemonTest::start(const std::vector<std::string>& flags) {
  std::vector<std::string> all{"--metrics-listen", "127.0.0.1:0"};
  all.insert(all.end(), flags.begin(), flags.end());
  daemon_.emplace(must(detail::LocalDaemon::start(GetParam().device, all)));
}

detail::LocalDaemon& DaemonTest::daemon() {
  if (!daemon_) start({"--no-standby"});
  return *daemon_;
}

double DaemonTest::metric(const std::string& series) {
  const std::string page = scrape(status().metrics_address());
  const std::size_t line = page.find("\n" + series + " ");
  if (line == std::string::npos) throw std::runtime_error("no series " + series + " in:\n" + page);
  return std::stod(page.substr(line + series.size() + 2));
}

}  // namespace gantry::testing

// Who can reach a daemon on its own machine.
#include <algorithm>
#include <fstream>
#include <sstream>

#include "tests/support/daemon_fixture.h"
#include "tests/trust/sockets.h"
#include "tests/trust/visitor.h"

namespace gantry::testing {
namespace {

namespace fs = std::filesystem;
using detail::LocalDaemon;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr uid_t kGuest = 61001;
constexpr uid_t kSecondGuest = 61002;
constexpr gid_t kGroup = 61000;

int mode_of(const fs::path& path) { return static_cast<int>(fs::status(path).permissions()); }

int tcp_sockets(LocalDaemon& daemon) {
  const auto files = open_files(daemon);
  int count = 0;
  for (const char* name : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(name);
    for (std::string line; std::getline(table, line);) {
      std::istringstream fields(line);
      std::string inode;
      for (int column = 0; column < 10; ++column) fields >> inode;
      count += static_cast<int>(std::ranges::count(files, "socket:[" + inode + "]"));
    }
  }
  return count;
}

TEST(Local, FolderAndSocketsAreForTheOwnerAlone) {
  const LocalDaemon daemon = must(LocalDaemon::start("host", {"--no-standby"}));
  const fs::path folder = daemon.options().runtime_dir;
  EXPECT_EQ(mode_of(folder), 0700);
  EXPECT_EQ(mode_of(folder / "shm.sock"), 0600);
  EXPECT_EQ(mode_of(folder / "grpc.sock"), 0600);
}

TEST(Local, NothingListensOnTcpUnlessAsked) {
  LocalDaemon plain = must(LocalDaemon::start("host", {"--no-standby"}));
  EXPECT_EQ(tcp_sockets(plain), 0);
  LocalDaemon asked =
      must(LocalDaemon::start("host", {"--no-standby", "--listen=127.0.0.1:0", "--plaintext"}));
  EXPECT_EQ(tcp_sockets(asked), 1);
}

TEST(Local, ASecondDaemonIsRefusedAndTheFirstGoesOn) {
  const LocalDaemon first = must(LocalDaemon::start("host", {"--no-standby"}));
  EXPECT_THAT(LocalDaemon::start("host", {"--runtime-dir", first.options().runtime_dir}),
              FailsWith(Code::kUnavailable, "another gantryd is using"));
  EXPECT_OK(connect(first.options()));
}

TEST(Local, AFolderWhereOthersCouldReplaceTheSocketsIsRefused) {
  const TemporaryFolder folder = must(TemporaryFolder::create());
  fs::permissions(folder.path(), fs::perms::group_all, fs::perm_options::add);
  EXPECT_THAT(LocalDaemon::start(
                  "host", {"--runtime-dir", folder.path(), "--allow-group", std::to_string(getegid())}),
              FailsWith(Code::kUnavailable, "others could replace the sockets"));
  fs::permissions(folder.path(), fs::perms::all);
  EXPECT_THAT(LocalDaemon::start("host", {"--runtime-dir", folder.path()}),
              FailsWith(Code::kUnavailable, "others could replace the sockets"));
}

TEST(Local, TheHostDeviceAdmitsNoGroup) {
  const std::vector<std::string> flags{"--allow-group", std::to_string(getegid())};
  EXPECT_THAT(LocalDaemon::start("host", flags), FailsWith(Code::kUnavailable, "--allow-group needs a GPU"));
  if (has_gpu()) return;
  EXPECT_THAT(LocalDaemon::start("auto", flags), FailsWith(Code::kUnavailable, "--allow-group needs a GPU"));
}

TEST(Local, UnknownNamesAreRefused) {
  EXPECT_THAT(LocalDaemon::start("host", {"--allow-group", "no such group"}),
              FailsWith(Code::kUnavailable, "--allow-group: this system knows no 'no such group'"));
  EXPECT_THAT(LocalDaemon::start("host", {"--allow-group", "root", "--admin-user", "no such user"}),
              FailsWith(Code::kUnavailable, "--admin-user: this system knows no 'no such user'"));
}

GANTRY_SUITE(OtherUser, every_setting());

TEST_P(OtherUser, IsRefusedByTheModesAndWithoutThem) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to change user";
  fs::permissions(daemon().folder(), fs::perms::others_exec, fs::perm_options::add);
  EXPECT_THAT(Visitor(options(), kGuest, kGroup).outcome(),
              AllOf(StartsWith("PERMISSION_DENIED"), HasSubstr(options().runtime_dir)));

  fs::permissions(options().runtime_dir, fs::perms::all);
  for (const auto& socket : fs::directory_iterator(options().runtime_dir))
    fs::permissions(socket, fs::perms::all);
  EXPECT_THAT(Visitor(options(), kGuest, kGroup).outcome(),
              AllOf(StartsWith("PERMISSION_DENIED"), HasSubstr("--allow-group")));
  EXPECT_EQ(status().clients(), 0);
}

TEST_P(OtherUser, InTheGroupGetsADomainOfItsOwn) {
  if (geteuid() != 0 || !on_gpu()) GTEST_SKIP() << "needs a GPU, and root to change user";
  start({"--no-standby", "--allow-group", std::to_string(kGroup)});
  fs::permissions(daemon().folder(), fs::perms::others_exec, fs::perm_options::add);
  EXPECT_EQ(mode_of(options().runtime_dir), 0750);
  EXPECT_EQ(mode_of(fs::path(options().runtime_dir) / "shm.sock"), 0660);

  EXPECT_THAT(Visitor(options(), kGuest, kGroup + 1).outcome(), StartsWith("PERMISSION_DENIED"));
  const Visitor first(options(), kGuest, kGroup);
  const Visitor second(options(), kSecondGuest, kGroup);
  EXPECT_EQ(first.outcome(), "OK");
  EXPECT_EQ(second.outcome(), "OK");
  std::vector<std::string> domains;
  const auto now = status();
  for (const auto& domain : now.domains())
    domains.push_back(fmt::format("{} has {}", domain.identity(), domain.clients()));
  EXPECT_THAT(domains, ::testing::ElementsAre("uid:0 has 0", "uid:61001 has 1", "uid:61002 has 1"));
}

}  // namespace
}  // namespace gantry::testing
